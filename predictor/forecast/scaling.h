/* How run time and memory change with input size, CPUs, node type and request, learnt around one job. */
#pragma once

#include "forecast/neighbours.h"

/* Gives each run the part of its shift that needs no fit, and a weight by how near it is to the job. */
void hr_scaling_prepare(struct neighbours *neighbours, struct neighbour *found, size_t count,
                        const struct traits *job, const struct hash_table *speeds);

/* Fits the runs, of which there are at most MAX_NEIGHBOURS. That completes their shifts and doubts, and gives
 * the noise. */
void hr_scaling_fit(struct neighbours *neighbours, struct neighbour *found, size_t count,
                    const struct traits *job);

/* The power of the input's size that a resource is believed to follow, before any run shows otherwise. */
double hr_input_slope(enum hr_resource resource);

/* How many times faster work runs on `cpus` than on one, by Amdahl's law. */
double hr_speedup(double parallel_share, double cpus);
