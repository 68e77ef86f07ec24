#include "scheduler/requeue.h"

#include "os/cleanup.h"
#include "os/clock.h"
#include "scheduler/notation.h"
#include "scheduler/sbatch.h"
#include <math.h>
#include <string.h>

/* For a controller that is busy for a moment. */
#define COMMAND_TRIES 3

struct phrase requeue_default_account(const char *user) {
    AUTO_FREE char *listing = NULL;
    struct phrase users, account = {""};
    struct error ignored;
    TEXT_SET(users.text, "users=%s", user);
    if (slurm_run((const char *[]){"scontrol", "-o", "show", "assoc_mgr", "flags=assoc", users.text, NULL},
                  &listing, &ignored) < 0)
        return account;
    for (char *rest = listing, *line; (line = strsep(&rest, "\n"));)
        if (strstr(line, " DefAssoc=Yes") && strstr(line, " Account="))
            sscanf(strstr(line, " Account="), " Account=%63s", account.text);
    return account;
}

double requeue_next_reservation_sec(void) {
    AUTO_FREE char *listing = NULL;
    struct error ignored;
    double first_sec = INFINITY, now_sec = clock_epoch_sec();
    if (slurm_run(
            (const char *[]){"env", "SLURM_TIME_FORMAT=%s", "scontrol", "-o", "show", "reservation", NULL},
            &listing, &ignored) < 0)
        return 0;
    for (const char *at = listing; (at = strstr(at, " StartTime=")); at++) {
        double start_sec = notation_amount(strchr(at, '=') + 1);
        first_sec = start_sec > now_sec ? fmin(first_sec, start_sec) : first_sec;
    }
    return first_sec;
}

static int run_with_retries(const char *const *words, struct error *error) {
    int result = slurm_run(words, NULL, error);
    for (int try = 1; result < 0 && try < COMMAND_TRIES; try++) {
        clock_sleep(0.2 * try);
        result = slurm_run(words, NULL, error);
    }
    return result;
}

static struct phrase job_setting(const char *job) {
    struct phrase phrase;
    TEXT_SET(phrase.text, "JobId=%s", job);
    return phrase;
}

/* An answer may be lost although the job was requeued, and the next try then finds it pending. */
int requeue_job(const char *job, struct error *error) {
    int result = slurm_run((const char *[]){"scontrol", "requeue", job, NULL}, NULL, error);
    return result < 0 && strcasestr(error->text, "is pending") ? 0 : result;
}

int requeue_update(const char *job, const struct tries *tries, const double amounts[TRIED_RESOURCES],
                   struct error *error) {
    struct phrase id = job_setting(job), settings[TRIED_RESOURCES];
    const char *words[TRIED_RESOURCES + 4] = {"scontrol", "update", id.text}, **next = words + 3;
    for (enum hr_resource i = 0; i < TRIED_RESOURCES; i++) {
        settings[i] = tries_setting(tries, i, amounts[i]);
        if (amounts[i] > 0)
            *next++ = settings[i].text;
    }
    return run_with_retries(words, error);
}

int requeue_hold(const char *job, struct error *error) {
    return run_with_retries((const char *[]){"scontrol", "uhold", job, NULL}, error);
}

int requeue_lower_time(const char *job, double limit_sec, struct error *error) {
    struct phrase id = job_setting(job), limit = tries_setting(&(struct tries){0}, HR_TIME, limit_sec);
    return slurm_run((const char *[]){"scontrol", "update", id.text, limit.text, NULL}, NULL, error);
}
