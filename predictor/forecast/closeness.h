/* Whether a run is of a job's kind, going by their names. */
#pragma once

#include "forecast/neighbours.h"

enum closeness hr_closeness_of(const struct traits *job, const struct traits *run);

/* Amends the closeness of each run by what the names show together. */
void hr_closeness_review(struct neighbour *found, size_t count, const struct traits *job);
