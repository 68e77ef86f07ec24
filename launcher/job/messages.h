/* What headroom says about a running job: its decisions, its usage, and what to ask for next time. */
#pragma once

#include "history/record.h"
#include "job/effective_limits.h"
#include "job/probe/gpus.h"

struct advice {
    char options[400]; /* to paste; empty if no option would help */
    char caveat[240];  /* a sentence on limits that no option raises, starting with ". "; or empty */
};

/* Gives options that work where the job ran: `run`'s own, or its scheduler's. Figures that are 0 in `need`
 * are left out. */
struct advice advice_make(const struct effective_limits *effective, const struct hr_request *need);

struct line {
    char text[800];
};

/* Such as "the 8.0 GiB of --max-memory", for the least limit on a resource, which was `value` at the time. */
struct phrase message_for_limit(const struct effective_limits *effective, enum hr_resource resource,
                                double value);

/* The job's state when a change was decided. */
struct change_context {
    const struct effective_limits *effective;
    const struct hr_forecast *forecast;
    double now_sec;
};

struct line message_for_change(const struct hr_change *change, const struct change_context *context);

/* Which GPU figures are missing and why, or NULL. */
const char *message_for_gpu_gap(const struct gpus *gpus);

/* "peak 5.4 GiB (+2.1 GiB cache), 3.8 cores" */
struct line message_for_usage(const struct record *record);

/* `held_bytes` is the need and the cache together. */
struct line message_for_stall(const struct effective_limits *effective, uint64_t held_bytes,
                              uint64_t cache_bytes);
