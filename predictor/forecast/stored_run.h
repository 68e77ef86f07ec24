/* A run as the predictor keeps it: its identity as hashes, its quantities as logarithms, and its curve. */
#pragma once

#include "forecast/job_parameters.h"
#include "forecast/name_keys.h"
#include "model/curve.h"
#include <headroom/attributes.h>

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

/* Where a user's work stood when a job was submitted. */
struct submit_context {
    bool known;
    float log_since_submit, log_since_end; /* of the job before */
    float log_last_runtime, log_busy;      /* of the last to end, and the number still running */
};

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
    double seen_sec; /* since the epoch: its end, or its last checkpoint */
    struct submit_context context;
    double cores;        /* the mean; NAN when not known */
    bool passed_threads; /* it used more cores than the option that looks like threads allows */
    bool outlived_limit; /* by accounting, so its site does not enforce time limits */
    /* The share of its own p90s that the run passed, before its start and later; NAN when it has none. */
    float first_miss[HR_RESOURCE_COUNT], later_miss[HR_RESOURCE_COUNT];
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
