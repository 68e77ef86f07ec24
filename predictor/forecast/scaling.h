/* How run time and memory change with input size, CPUs, node type and request, learnt around one job. */
#pragma once

#include "forecast/neighbours.h"

/* Fills in each neighbour's shift, doubt and weight, and what `neighbours` says of them all. */
void hr_scaling_apply(struct neighbours *neighbours, struct neighbour *found, size_t count,
                      const struct traits *job, const struct hash_table *speeds);

/* How many times faster work runs on `cpus` than on one, by Amdahl's law. */
double hr_speedup(double parallel_share, double cpus);
