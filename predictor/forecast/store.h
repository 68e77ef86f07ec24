/* The runs that a predictor holds. They are kept in buckets of bounded length, so that finding a job's
 * candidates costs the same however many there are. The store also learns how fast each type of node is. */
#pragma once

#include "forecast/stored_run.h"
#include "model/hash_table.h"
#include <headroom/predictor.h>

/* The logarithm of a ratio of run times, and how far single programs stray from it. */
struct slowdown {
    double log_ratio, spread;
};

/* What to expect of `run` on the node type `node`. */
struct slowdown hr_node_slowdown(const struct hash_table *speeds, const struct stored_run *run,
                                 uint64_t node);

#define STORE_MAX_CANDIDATES 1024

struct hr_predictor {
    struct hash_table by_id, buckets;
    struct stored_run *oldest, *newest; /* in the order learnt */
    size_t count, capacity;
    uint64_t generation; /* how many times it has learnt */
    uint64_t visits;
    struct hash_table speeds;     /* of node types */
    struct hash_table relevances; /* of parameters, as the latest fits left them */
};

struct candidate {
    struct stored_run *run;
    size_t rank; /* how many runs in the bucket where it was found ended later */
};

/* Lists each run that shares a bucket with a job once, and returns how many. */
size_t hr_store_candidates(struct hr_predictor *predictor, const struct traits *traits,
                           struct candidate candidates[STORE_MAX_CANDIDATES]);
