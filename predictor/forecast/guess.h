/* What each match, and the job's own use, says of its run time or of a peak. All is in logarithms. */
#pragma once

#include "forecast/state.h"

/* The distribution of an outcome, from the matches no farther than `farthest` and the job's own use. */
void hr_guess_outcome(struct mixture *mixture, const struct job_state *state, enum hr_resource resource,
                      enum closeness farthest);
