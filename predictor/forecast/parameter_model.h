/* How run time and memory follow from a job's parameters, learnt from the runs of its kind around it. Each is
 * fitted by a Gaussian process, or by a law where that is surer. */
#pragma once

#include "forecast/neighbours.h"

/* Adds to each such run's shift, and sets its doubt and weight and what `neighbours` says of them all.
 * `relevances` carries what each fit learns to the next of its kind.
 * Returns false, with nothing changed, if the runs do not differ from the job in any parameter. */
bool hr_parameter_model_apply(struct neighbours *neighbours, struct neighbour *found, size_t count,
                              const struct traits *job, struct hash_table *relevances);
