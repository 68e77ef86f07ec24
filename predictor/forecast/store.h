/* The runs that a predictor holds, and how it finds those that may bear on a job. */
#pragma once

#include "forecast/mixture.h"
#include "model/curve.h"
#include "model/hash_table.h"
#include "recognise/words.h"
#include <headroom/attributes.h>
#include <headroom/predictor.h>
#include <math.h>

/* stored_run.c */

/* Hashes of a name's kind, and of parts of that. */
struct name_keys {
    uint64_t kind, first_word;
    uint64_t without_word[2]; /* the first, and the last; 0 for a name of one word */
    enum name_worth worth;
    bool is_watched, is_program; /* its command was seen, and the name may come from that */
};

struct parameter {
    uint32_t key;
    uint32_t category; /* 0 for a number */
    float number;
    bool is_input; /* the size of one input among several */
};

struct job_parameters {
    const struct parameter *all;
    uint32_t count;
    float threads;       /* 0 if no option sets them */
    bool threads_sure;   /* the option cannot mean anything else */
    uint64_t categories; /* a hash of those that are categories; 0 if there are none */
    uint64_t values;     /* a hash of all but the sizes of inputs and the index in an array */
};

uint32_t hr_parameter_key(const char *name);

/* NULL if there is none. */
const struct parameter *hr_parameter_find(const struct job_parameters *parameters, uint32_t key);

/* What is known before a start. A key is 0, and a logarithm NAN, when not known. */
struct traits {
    uint64_t keys[HR_ATTRIBUTE_COUNT]; /* hashes of the attributes by which runs are compared */
    struct name_keys name;
    double submit_sec; /* when it was submitted, or else started */
    double log_input, log_cpus;
    double log_nodes, log_tasks;
    double log_request[HR_RESOURCE_COUNT];
    double log_allocated_cpus; /* `log_cpus` is less if an option gives the job fewer threads */
    bool has_command;          /* so that a parameter that it lacks was not given */
    bool has_parameters;       /* or a command with none */
    struct job_parameters parameters;
};

/* How much larger one known quantity is than another, in logarithms; 0 if either is not known. */
static inline double log_gap(double a, double b) {
    return fabs(a - b) > 1e-6 ? a - b : 0;
}

/* Whether two attributes are both known and differ. */
static inline bool keys_differ(uint64_t a, uint64_t b) {
    return a && b && a != b;
}

/* Whether two jobs asked for the same CPUs, memory and time, as far as that is known. */
static inline bool traits_ask_alike(const struct traits *a, const struct traits *b) {
    return log_gap(a->log_cpus, b->log_cpus) == 0 &&
           log_gap(a->log_request[HR_MEMORY], b->log_request[HR_MEMORY]) == 0 &&
           log_gap(a->log_request[HR_TIME], b->log_request[HR_TIME]) == 0;
}

/* As in struct hr_run. */
struct stored_reuse {
    float bytes, cache_bytes;
    bool is_measured, is_stalled;
};

struct stored_run {
    struct traits traits;
    enum hr_status status;
    double log_outcome[HR_RESOURCE_COUNT]; /* the run time or peak; NAN when not known, and for CPUs */
    double runtime_sec;
    double seen_sec;     /* since the epoch: its end, or its last checkpoint */
    double cores;        /* the mean; NAN when not known */
    bool passed_threads; /* it used more cores than the option that looks like threads allows */
    bool outlived_limit; /* by accounting, so its site does not enforce time limits */
    struct misses misses[HR_RESOURCE_COUNT];
    struct stored_reuse reuse;
    struct curve curve;
    struct hr_counter counter;
    const char *id;

    /* The store's. A run that is replaced or forgotten lasts while trackers hold it. */
    unsigned references;
    uint64_t visit;
    struct stored_run *older, *newer;
};

/* The result points into `parameters`, which has room for HR_MAX_PARAMETERS. */
struct traits hr_traits_of(const struct hr_job *job, struct parameter *parameters);

/* Starts with one reference. */
struct stored_run *hr_stored_run_create(const struct hr_run *run);
void hr_stored_run_release(struct stored_run *stored);

/* store.c */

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
