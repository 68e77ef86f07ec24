/* A run as the predictor keeps it: its identity as hashes, its quantities as logarithms, and its curve. */
#pragma once

#include "curve.h"

/* The two things that are forecast alike. */
enum outcome { RUNTIME, PEAK, OUTCOME_COUNT };

/* What is known before a start. A key is 0, and a logarithm NAN, when not known. */
struct traits {
    uint64_t user, name, arguments, folder, label, node, queue;
    uint64_t family;   /* the name's first word */
    double submit_sec; /* when it was submitted, or else started */
    double log_input, log_cpus;
    double log_request[OUTCOME_COUNT];
};

/* Where a user's work stood when a job was submitted. */
struct occasion {
    bool known;
    float log_since_submit, log_since_end; /* of the job before */
    float log_last_runtime, log_busy;      /* of the last to end, and the number still running */
};

struct known {
    struct traits traits;
    enum hr_status status;
    double log_outcome[OUTCOME_COUNT];
    double runtime_sec;
    double seen_sec; /* since the epoch: its end, or its last checkpoint */
    struct occasion occasion;
    double cores; /* the mean; NAN when not known */
    /* The share of its own p90s that the run passed, before its start and later; NAN when it has none. */
    float first_miss[OUTCOME_COUNT], later_miss[OUTCOME_COUNT];
    struct curve curve;
    const char *id;

    /* The store's. A run that is replaced or forgotten lasts while trackers hold it. */
    unsigned holders;
    uint64_t visit;
    struct known *older, *newer;
};

struct traits hr_traits_of(const struct hr_job *job);

/* Starts with one holder. */
struct known *hr_known_create(const struct hr_run *run);
void hr_known_release(struct known *known);
