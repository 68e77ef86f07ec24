/* What the rhythm of a user's submissions says of which earlier runs a job will resemble. It matters most
 * when there is nothing else to go on, as in a scheduler's accounting. */
#pragma once

#include "store.h"

struct habit {
    const struct shelf *shelf; /* the user's; may be NULL */
    const struct traits *job;
    struct occasion occasion;
    size_t repeats; /* how many runs with the job's own request have been weighed */
};

struct habit hr_habit_of(const struct hr_predictor *predictor, const struct traits *job);

/* At most 1, for the user's last run if it is just like the job. Candidates are to come latest first. */
double hr_habit_weigh(struct habit *habit, const struct candidate *candidate);
