/* Finds a job's neighbours among the stored runs, and weighs them by what is known before it starts. */
#pragma once

#include "forecast/neighbours.h"

/* Replaces what `neighbours` held. The run with the id `own_id` is the job itself, and is left out. */
void hr_neighbours_find(struct neighbours *neighbours, struct hr_predictor *predictor,
                        const struct traits *given, const char *own_id);
void hr_neighbours_clear(struct neighbours *neighbours);
