#include "hooks/controller.h"

#include "os/clock.h"
#include "scheduler/notation.h"
#include "scheduler/slurm_limits.h"
#include <math.h>
#include <string.h>

#define PATIENCE_SEC 60.0

/* A job is COMPLETING until the epilog has ended on all of its nodes. */
#define FIRST_PAUSE_SEC 0.25
#define TRIES 8

static void run(struct inquiry *inquiry, const char *const *words) {
    *inquiry = (struct inquiry){0};
    if (inquiry_start(inquiry, words) == 0 && !inquiry_collect(inquiry, PATIENCE_SEC))
        inquiry_abandon(inquiry);
}

bool controller_list(const char *job_id, struct job_listing *listing) {
    struct inquiry inquiry;
    char number[64], limit[32], *rest;
    /* The number of one task in an array lists all the tasks, so its line is picked out before any is lost.
     */
    run(&inquiry,
        (const char *[]){"/bin/sh", "-c", "squeue -h -t all -j \"$0\" -o '%A %i %T %l %B' | grep \"^$0 \"",
                         job_id, NULL});
    const char *line = strtok_r(inquiry.answer, "\n", &rest);
    if (!line || sscanf(line, "%63s %63s %31s %31s %255s", number, listing->id, listing->state, limit,
                        listing->first_node) < 5)
        return false;
    listing->limit_sec = notation_clock_sec(limit);
    return true;
}

void controller_ask_outcome(const char *job_id, struct outcome *outcome) {
    struct job_listing listing = {.state = "COMPLETING"};
    for (int try = 0; try < TRIES && strcmp(listing.state, "COMPLETING") == 0; try++) {
        clock_sleep(FIRST_PAUSE_SEC * (1 << try));
        if (!controller_list(job_id, &listing))
            break;
    }
    /* A job that is pending again was requeued. */
    const char *state = strcmp(listing.state, "PENDING") == 0 ? "REQUEUED" : listing.state;
    enum hr_status status;
    if (notation_slurm_state(state, &status) && status != HR_RUNNING) {
        outcome->has_status = true;
        outcome->status = status;
    }
    /* The epilog of a job that Slurm ended is told 0, whatever the job's own status was. */
    outcome->has_wait_status &=
        outcome->wait_status != 0 || (outcome->has_status && outcome->status == HR_COMPLETED);
}

double controller_site_limit_sec(const struct job_listing *listing) {
    static const char script[] = SLURM_LIMITS_FUNCTIONS "job_limits \"$0\"";
    struct inquiry inquiry;
    run(&inquiry, (const char *[]){"/bin/sh", "-c", script, listing->id, NULL});
    return slurm_limits_read_sec(inquiry.answer);
}

/* Prints the seconds from the job's start to the end of its own reservation, and to the start of each later
 * one that has any of its nodes; then "done". One that began before the job did has already let it in. */
static const char reservations_script[] =
    "job=$(squeue -h -j \"$0\" -o '%S %v') && all=$(scontrol -o show reservation) || exit\n"
    "began=${job%% *}\n"
    "[ \"$began\" -gt 0 ] || exit\n"
    "echo \"$all\" | sed -En 's/^ReservationName=(.*) StartTime=([0-9]+) EndTime=([0-9]+) "
    ".* Nodes=([^ ]*) .*/\\2 \\3 \\4 \\1/p' |\n"
    "while read -r start end nodes name; do\n"
    "  if [ \"$name\" = \"${job#* }\" ]; then echo $((end - began))\n"
    "  elif [ \"$start\" -gt \"$began\" ] && [ -n \"$nodes\" ] && [ \"$nodes\" != '(null)' ]; then\n"
    "    shared=$(squeue -h -j \"$0\" -w \"$nodes\" -o %A) || shared=unknown\n"
    "    [ -z \"$shared\" ] || echo $((start - began))\n"
    "  fi\n"
    "done | sort -n | head -n 1\n"
    "echo done";

double controller_reservation_limit_sec(const struct job_listing *listing) {
    struct inquiry inquiry;
    run(&inquiry, (const char *[]){"/bin/sh", "-c", reservations_script, listing->id, NULL});
    if (!strstr(inquiry.answer, "done"))
        return 0;
    return *inquiry.answer == 'd' ? INFINITY : notation_amount(inquiry.answer);
}

double controller_extend(const char *job_id, const struct job_listing *listing, double minutes) {
    struct inquiry inquiry;
    struct job_listing after;
    char job[80], limit[48];
    snprintf(job, sizeof job, "JobId=%s", listing->id);
    snprintf(limit, sizeof limit, "TimeLimit=%.0f", listing->limit_sec / 60 + minutes);
    run(&inquiry, (const char *[]){"scontrol", "update", job, limit, NULL});
    return controller_list(job_id, &after) ? after.limit_sec : listing->limit_sec;
}
