/* A false start is a run that ended before it got to the job's work, whatever its exit status: a missing
 * input, a typing error, or `--help`. It is not a run of the job. */
#pragma once

#include "forecast/neighbours.h"

/* Takes the false starts out of `found`, and returns how many runs are left. */
size_t hr_false_starts_drop(struct neighbour *found, size_t count);
