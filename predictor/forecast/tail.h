/* How likely a job is to need more than an amount, before it starts. A request turns on the last few in a
 * hundred, so this takes in more runs than a range does, and allows for a job that is like none of them. */
#pragma once

#include "forecast/state.h"

struct tail {
    struct guess guesses[MAX_NEIGHBOURS]; /* the weights sum to 1 */
    double lengths[MAX_NEIGHBOURS];       /* what losing each would cost, beside a usual run */
    size_t count;
    size_t runs;        /* completed runs of the job's kind */
    size_t other_kinds; /* that its owner has submitted in the same way */
    double usual;       /* in logarithms, like the guesses */
    double owner;
    double surprise, surprise_length; /* the odds of a job like no run, spread from `usual` to `owner` */
};

struct excess {
    double chance;
    double work; /* the share of the expected run time that is in those outcomes */
};

/* `owner` is the owner's request, or 0. False if no run that bears on the job has completed. */
bool hr_tail_of(struct tail *tail, const struct job_state *state, enum hr_resource resource, double owner);

struct excess hr_tail_above(const struct tail *tail, double log_amount);
