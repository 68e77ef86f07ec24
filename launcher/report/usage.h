/* What runs used and were allocated, and what changing their requests or limits saved and cost. */
#pragma once

#include "report/outcome.h"

#define HOUR_SEC 3600.0

/* What a scheduler sets aside for a job, and charges for by the hour. */
enum allocation_kind { ALLOCATED_CORES, ALLOCATED_MEMORY, ALLOCATED_GPUS, ALLOCATION_KINDS };

struct allocation_row {
    const char *key, *hours; /* "core", "core-hours" */
    double hour;             /* one of those hours, in core-, byte- or GPU-seconds */
};

extern const struct allocation_row allocation_rows[ALLOCATION_KINDS];

/* Over all of a job's nodes. `idle` is part of `measured`, that of the runs whose use is known. */
struct allocated {
    double all, measured, idle;
};

/* What is added up over runs. A USED total and the ASKED one after it cover the runs for which both are
 * known. */
enum total {
    TOTAL_EVICTED = HR_LOST + 1, /* after the count of runs with each status, which leaves these out */
    TOTAL_RUNS,
    TOTAL_RUNTIME_SEC,
    TOTAL_CPU_SEC,
    USED_CORE_SEC,
    ASKED_CORE_SEC,
    USED_BYTE_SEC, /* this and the rest are of completed runs, with memory held at its peak throughout */
    ASKED_BYTE_SEC,
    USED_SEC,
    ASKED_SEC,
    TOTAL_COUNT
};

struct usage {
    double totals[TOTAL_COUNT];
    struct allocated allocated[ALLOCATION_KINDS];
    double peak_bytes;
    double wanted_bytes; /* the highest peak with the cache that its run reused */
};

struct usage usage_of(const struct record *record);
void usage_add(struct usage *sum, const struct usage *usage);
void allocated_add(struct allocated *sums, const struct allocated *parts, double share); /* of each kind */

/* Whether a run completed, with every node seen and no stall. */
bool run_is_measured_whole(const struct hr_run *run);

/* These give NAN where nothing is known. */
double share_of(double part, double whole);
double usage_share(const struct usage *usage, enum total used);

double usage_unused_byte_sec(const struct usage *usage);

struct saving {
    double runs;          /* whose request or limit was changed */
    double byte_sec, sec; /* of memory set aside and of time asked for; negative where it took more */
    double kept_runs, kept_core_sec; /* completed, but would have met the limit asked for */
    double lost_runs, lost_core_sec; /* cut short by a lowered limit, or despite a raised one */
    double booked_runs, topped_up_runs, held_core_sec; /* of those that the site booked */
};

void saving_add_resized(struct saving *saving, const struct record *record);
void saving_add_rescued(struct saving *saving, const struct record *record);
