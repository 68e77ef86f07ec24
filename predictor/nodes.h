/* How much slower one type of node is than another, learnt from like runs on both, whatever their program. */
#pragma once

#include "known.h"
#include "table.h"

struct node_speeds {
    struct table pairs;
};

/* The logarithm of a ratio of run times, and how far single programs stray from it. */
struct slowdown {
    double log_ratio, spread;
};

/* Compares a run with the others of its name. A lack of memory only loses the comparison. */
void hr_node_speeds_learn(struct node_speeds *speeds, const struct known *run, struct known *const *others,
                          size_t count);
void hr_node_speeds_clear(struct node_speeds *speeds);

/* What to expect of `run` on the node type `node`. */
struct slowdown hr_node_slowdown(const struct node_speeds *speeds, const struct known *run, uint64_t node);
