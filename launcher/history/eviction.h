/* Chooses the runs to drop from a full history: those that cost least to learn again. */
#pragma once

#include "history/pack.h"

struct eviction_run {
    int64_t place; /* where the caller keeps it; grows with the order of storing */
    double start_sec;
    uint64_t name_hash, id_hash;
    int64_t revision;
    float cost_sec, worth;
};

/* The runs among which to choose. Starts as {0}. */
struct eviction {
    struct eviction_run *runs;
    size_t count;
};

/* How many runs to drop now. A large history may pass its limit a little, so that it drops many at once. */
size_t eviction_due(size_t stored, size_t most_runs);

/* A sample of one in this many stored runs is enough to choose `excess` of them. */
size_t eviction_stride(size_t stored, size_t excess);

/* A damaged run is evicted first. */
int eviction_add(struct eviction *eviction, const struct packed *packed, int64_t place);

/* Leaves only the runs to drop, in the order of their places. */
void eviction_choose(struct eviction *eviction, size_t excess);
bool eviction_has(const struct eviction *chosen, int64_t place);
