/* The one distribution of each resource, from which ranges, warnings, advice, tries and bookings are read.
 * Each match gives a guess, and one more stands for the job being like none of them. All is in logarithms. */
#pragma once

#include "forecast/state.h"

/* What a reader of the distribution takes as given. */
struct premise {
    enum closeness farthest; /* runs that are less close to the job are left out */
    bool is_repeat;          /* the job is like one of its runs */
    bool weighs_by_length; /* each outcome counts by how long the job would run, and so by what it reserves */
};

void hr_guess_outcome(struct mixture *mixture, const struct job_state *state, enum hr_resource resource,
                      struct premise premise);
