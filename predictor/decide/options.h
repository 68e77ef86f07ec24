/* The amounts that could be asked for in place of the owner's request, and how likely each is to be too
 * small. Tries and bookings are both chosen from these. */
#pragma once

#include "forecast/state.h"
#include "model/tuning.h"
#include <headroom/requests.h>

struct request_option {
    double amount;
    double share;  /* of the owner's request */
    double chance; /* that the job needs more, if the owner's request is enough */
    double work;   /* the share of what the job is expected to reserve that lies in those outcomes */
};

struct request_options {
    struct request_option all[REQUEST_OPTIONS]; /* rising from the median, and closest together at first */
    size_t count;
};

/* Each amount has the share `margin` on top of the use that its chance is of. */
struct request_options hr_options_list(const struct job_state *state, enum hr_resource resource,
                                       const struct hr_terms *terms, double margin);

/* What it takes to hold a job that uses this much, with the scheduler's own processes or its prolog. */
double hr_with_overhead(double use, enum hr_resource resource);

double hr_round_to_step(double amount, const struct hr_terms *terms);

/* Adds room for the file cache that the job reuses, and rounds up to the scheduler's step. */
double hr_request_of(double amount, const struct job_state *state, enum hr_resource resource,
                     const struct hr_terms *terms);

/* Whether the owner asks for far more than for any completed run of the job's kind, which makes it a new job.
 */
bool hr_is_new_request(const struct neighbours *neighbours);
