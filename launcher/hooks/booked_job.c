#include "hooks/booked_job.h"

#include "os/clock.h"
#include "privileged/hook_protocol.h"
#include <math.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>

/* Every job waits a moment at its gate. A wait this long is worth a line. */
#define TOLD_WAIT_SEC 10.0

void booked_job_open(struct booked_job *booked) {
    struct stat status;
    bool is_given = fstat(HOOK_LEDGER_FD, &status) == 0 && (size_t)status.st_size == sizeof *booked->ledger;
    void *mapping =
        is_given ? mmap(NULL, sizeof *booked->ledger, PROT_READ, MAP_SHARED, HOOK_LEDGER_FD, 0) : MAP_FAILED;
    *booked = (struct booked_job){mapping == MAP_FAILED ? NULL : mapping};
    booked->held_sec = booked->ledger ? booked->ledger->held_sec : 0;
}

const struct ledger_job *booked_job_listing(const struct booked_job *booked) {
    return booked->ledger && __atomic_load_n(&booked->ledger->is_listed, __ATOMIC_ACQUIRE) ? booked->ledger
                                                                                           : NULL;
}

void booked_job_describe(const struct booked_job *booked, struct hr_job *job) {
    const struct ledger_job *ledger = booked_job_listing(booked);
    if (!ledger)
        return;
    job->has_submit = ledger->submit_epoch_sec > 0;
    job->submit_sec = ledger->submit_epoch_sec;
    job->requested_sec = ledger->limit_sec;
    if (ledger->booking.booked[HR_TIME] > 0)
        hr_job_set(job, &(struct hr_attribute){"owner_walltime", NULL, ledger->booking.owner[HR_TIME]});
    if (ledger->booking.booked[HR_MEMORY] > 0 && ledger->slurm_bytes > 0) {
        job->requested_bytes = ledger->slurm_bytes;
        hr_job_set(job, &(struct hr_attribute){"owner_memory", NULL, (double)ledger->request_bytes});
    }
}

static void note(struct sampler *sampler, const char *kind, enum hr_resource resource, double from,
                 double to) {
    char line[JOURNAL_REASON_SIZE];
    TEXT_SET(line,
             from > to ? "the site booked less %s than was asked for: %s -> %s"
                       : "its booking of %s was topped up: %s -> %s",
             hr_resource_describe(resource)->noun, amount_format(resource, from).text,
             amount_format(resource, to).text);
    journal_add(sampler->journal, VOLUME_SILENT,
                &(struct event){sampler_elapsed_sec(sampler), kind, line,
                                hr_resource_describe(resource)->name, from, to,
                                .need_bytes = sampler->probe->reading.need_bytes});
}

/* The listing spares the monitor its own questions, until the job nears its limit. */
static void take_listing(const struct booked_job *booked, struct monitor *monitor) {
    const struct ledger_job *ledger = booked->ledger;
    double limit_sec = fmax(ledger->limit_sec, ledger->booking.owner[HR_TIME]);
    double left_sec = ledger->start_epoch_sec + limit_sec + booked->held_sec - clock_epoch_sec();
    if (ledger->booking.booked[HR_MEMORY] > 0)
        note(&monitor->sampler, "book", HR_MEMORY, (double)ledger->request_bytes,
             (double)ledger->slurm_bytes);
    if (ledger->booking.booked[HR_TIME] > 0)
        note(&monitor->sampler, "book", HR_TIME, limit_sec, ledger->limit_sec);
    monitor->deadline.least_sec = ledger->booking.owner[HR_TIME];
    if (monitor->deadline.asks)
        deadline_take(&monitor->deadline, &monitor->sampler, limit_sec > 0 ? left_sec : INFINITY);
    if (booked->held_sec >= TOLD_WAIT_SEC)
        sampler_note(&monitor->sampler, VOLUME_NORMAL, "hold",
                     "the job waited %s on this node before it began, and its time limit is extended by that",
                     duration_format(booked->held_sec).text);
}

void booked_job_follow(struct booked_job *booked, struct monitor *monitor) {
    const struct ledger_job *ledger = booked_job_listing(booked);
    struct sampler *sampler = &monitor->sampler;
    if (!ledger)
        return;
    if (!booked->has_listing)
        take_listing(booked, monitor);
    uint64_t from_bytes = MAX(booked->granted_bytes, ledger->slurm_bytes);
    booked->granted_bytes = MIN(ledger->memory.granted_bytes, ledger->request_bytes);
    if (booked->granted_bytes > from_bytes)
        note(sampler, "top_up", HR_MEMORY, (double)from_bytes, (double)booked->granted_bytes);
    if (ledger->is_extended && !booked->is_extended)
        note(sampler, "top_up", HR_TIME, ledger->limit_sec, ledger->booking.owner[HR_TIME]);
    double more_sec = ledger->held_sec - booked->held_sec;
    monitor->probe.reading.held_sec += more_sec;
    sampler->deadline_sec += sampler->deadline_sec > 0 ? more_sec : 0;
    booked->held_sec += more_sec;
    booked->has_listing = true;
    booked->is_extended = ledger->is_extended;
}
