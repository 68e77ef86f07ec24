/* What a job's monitors learn from its node's ledger: its owner's figures, its top-ups and its waits. */
#pragma once

#include "job/monitor.h"
#include "privileged/ledger.h"

struct booked_job {
    const struct ledger_job *ledger; /* NULL for a job that is in none; root's processes write it meanwhile */
    uint64_t granted_bytes;          /* the rest is what the monitor has taken note of */
    double held_sec;
    bool has_listing, is_extended;
};

/* Maps the file that headroom-hook passed on, if it did. */
void booked_job_open(struct booked_job *booked);

/* NULL until the controller has told the node of the job. */
const struct ledger_job *booked_job_listing(const struct booked_job *booked);

/* Gives the job its booking as its request, and its owner's figures as attributes. */
void booked_job_describe(const struct booked_job *booked, struct hr_job *job);

/* Has the monitor go by the owner's limits, and notes what has happened since the last call. */
void booked_job_follow(struct booked_job *booked, struct monitor *monitor);
