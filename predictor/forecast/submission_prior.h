/* What the timing of a user's submissions says of which earlier runs a job will resemble. It matters most
 * when there is nothing else to go on, as in a scheduler's accounting. */
#pragma once

#include "forecast/store.h"

struct submission_prior {
    const struct bucket *bucket; /* the user's; may be NULL */
    const struct traits *job;
    struct submit_context context;
    size_t repeats; /* how many runs with the job's own request have been weighed */
};

struct submission_prior hr_prior_of(const struct hr_predictor *predictor, const struct traits *job);

/* At most 1, for the user's last run if it is just like the job. Candidates are to come latest first. */
double hr_prior_weigh(struct submission_prior *prior, const struct candidate *candidate);
