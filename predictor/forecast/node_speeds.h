/* How much slower one type of node is than another, learnt from like runs on both, whatever their program. */
#pragma once

#include "forecast/stored_run.h"
#include "model/hash_table.h"

/* The logarithm of a ratio of run times, and how far single programs stray from it. */
struct slowdown {
    double log_ratio, spread;
};

/* Compares a run with the others of its name. `speeds` has an entry for each pair of node types. A lack of
 * memory only loses the comparison. */
void hr_node_speeds_learn(struct hash_table *speeds, const struct stored_run *run,
                          struct stored_run *const *others, size_t count);

/* What to expect of `run` on the node type `node`. */
struct slowdown hr_node_slowdown(const struct hash_table *speeds, const struct stored_run *run,
                                 uint64_t node);
