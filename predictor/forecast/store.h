/* The runs that a predictor holds, in buckets of bounded length, so that finding a job's candidates costs the
 * same however many there are. */
#pragma once

#include "forecast/node_speeds.h"
#include "forecast/stored_run.h"
#include "model/hash_table.h"
#include <headroom/predictor.h>

/* An ended run is in one bucket of each kind up to BUCKET_SITE, with the latest runs that share these traits.
 * Running jobs have buckets of their own, so that a large array cannot displace the runs that ended. */
enum bucket_kind {
    BUCKET_NAME,       /* user and name */
    BUCKET_USER,       /* user */
    BUCKET_KIND,       /* user, and name without its tags */
    BUCKET_LASTING,    /* the same, for completed runs that were not brief */
    BUCKET_ARGUMENTS,  /* user, name and arguments */
    BUCKET_REQUEST,    /* user, CPUs, and requested memory and time */
    BUCKET_INPUT,      /* user and input size */
    BUCKET_PROGRAM,    /* name, whoever ran it */
    BUCKET_VALUES,     /* user, name and parameters */
    BUCKET_CATEGORIES, /* user, name and the parameters that are not numbers */
    BUCKET_SIZE,       /* user, name and input size within a factor of four */
    BUCKET_SITE,       /* nothing */
    BUCKET_RUNNING_KIND,
    BUCKET_RUNNING_REQUEST,
    BUCKET_KIND_COUNT,
};

#define STORE_MAX_CANDIDATES 1024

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
