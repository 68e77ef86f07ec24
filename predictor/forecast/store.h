/* The runs that a predictor holds, in buckets of bounded length, so that finding a job's candidates costs the
 * same however many there are. */
#pragma once

#include "forecast/node_speeds.h"
#include "forecast/stored_run.h"
#include "model/hash_table.h"
#include <headroom/predictor.h>

/* A run is in one bucket of each kind, with the latest runs that share these traits. */
enum bucket_kind {
    BUCKET_NAME,       /* user and name */
    BUCKET_USER,       /* user */
    BUCKET_KIND,       /* user, and name without its tags */
    BUCKET_ARGUMENTS,  /* user, name and arguments */
    BUCKET_REQUEST,    /* user, CPUs and requested time */
    BUCKET_INPUT,      /* user and input size */
    BUCKET_PROGRAM,    /* name, whoever ran it */
    BUCKET_VALUES,     /* user, name and parameters */
    BUCKET_CATEGORIES, /* user, name and the parameters that are not numbers */
    BUCKET_SIZE,       /* user, name and input size within a factor of four */
    BUCKET_KIND_COUNT,
};

#define STORE_MAX_CANDIDATES 960

struct bucket {
    size_t count, room;
    struct stored_run **runs; /* oldest first */
};

struct hr_predictor {
    struct hash_table by_id, buckets;
    struct stored_run *oldest, *newest; /* in the order learnt */
    size_t count, capacity;
    uint64_t generation; /* how many times it has learnt */
    uint64_t visits;
    struct hash_table speeds;
};

struct candidate {
    struct stored_run *run;
    size_t rank; /* how many runs in the bucket where it was found ended later */
};

/* NULL where there is none. */
struct bucket *hr_store_bucket(const struct hr_predictor *predictor, const struct traits *traits,
                               enum bucket_kind kind);

/* Lists each run that shares a bucket with a job once, and returns how many. */
size_t hr_store_candidates(struct hr_predictor *predictor, const struct traits *traits,
                           struct candidate candidates[STORE_MAX_CANDIDATES]);
