/* Runs a workload through the predictor on a simulated clock. At each moment the predictor knows only what a
 * live one could: the jobs that have ended, and the checkpoints of those still running. */
#pragma once

#include "replay/workload.h"
#include <headroom/predictor.h>

/* What was said of a job at one moment. */
struct replay_step {
    uint64_t grant_bytes;
    double peak_p50_bytes, peak_p90_bytes;
    double runtime_p50_sec, runtime_p90_sec;
};

struct replayed {
    const struct hr_run *run;
    struct hr_limits limits;
    const struct replay_step *steps;             /* one from before the start, and then one for each sample */
    size_t similar_runs;                         /* before the start */
    double memory_warning_sec, time_warning_sec; /* the first of each; negative for none */
};

struct replay_plan {
    /* A job's limits. If NULL, what it requested is its ceiling. */
    struct hr_limits (*limits_of)(const struct hr_job *job, void *context);
    /* Called as each job ends. A negative errno stops the replay and is passed on. */
    int (*on_end)(const struct replayed *job, void *context);
    void *context;
    bool forget_curves; /* runs are learnt without their curves, so there is nothing to match */
};

int replay_run(const struct workload *workload, const struct replay_plan *plan);
