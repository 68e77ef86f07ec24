/* How run time and memory change with input size, CPUs, node type and request, learnt around one job. */
#pragma once

#include "kin.h"

/* Fills in each relative's shift, doubt and weight, and what `kin` says of them all. */
void hr_scaling_apply(struct kin *kin, struct relative *relatives, size_t count, const struct traits *job,
                      const struct node_speeds *speeds);

/* How many times faster work runs on `cpus` than on one, by Amdahl's law. */
double hr_speedup(double parallel_share, double cpus);
