/* The page cache that a job is expected to reuse. It counts in requests and never in risks, since a job that
 * lacks it is slowed and not killed. */
#pragma once

#include "forecast/neighbours.h"

struct reuse_forecast {
    double bytes;          /* what its runs were seen to reuse */
    double possible_bytes; /* what those that were not seen in full may have */
    double own_bytes;      /* the part of `bytes` that a run usually reads in itself, and finds in no cache */
};

/* `ended`, which may be NULL, is the job's own run. */
struct reuse_forecast hr_reuse_forecast(const struct neighbours *neighbours, const struct hr_run *ended);

/* What to add for cache to a request of `request_bytes` that covers only the job's need. */
double hr_reuse_room_bytes(const struct reuse_forecast *reuse, const struct hr_job *job,
                           double request_bytes);
