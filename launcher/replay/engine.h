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

struct replay_effective_limits {
    struct hr_limits limits;
    bool warns, adapts;
    bool enforces;       /* a job that passes a ceiling ends there, whatever the trace says */
    double fatal_chance; /* a warned job this likely to pass its time ceiling ends at once; 0 for never */
};

enum replay_fate { FATE_AS_RECORDED, FATE_OUT_OF_MEMORY, FATE_OUT_OF_TIME, FATE_ENDED_EARLY };

struct replayed {
    const struct hr_run *run;
    struct replay_effective_limits effective;
    enum replay_fate fate;
    double end_sec;
    size_t sampled;                  /* how much of the curve was reached */
    const struct replay_step *steps; /* one from before the start, and one for each sample reached */
    size_t similar_runs;             /* before the start */
    double memory_warning_sec, time_warning_sec; /* the first of each; negative for none */
};

struct replay_plan {
    /* If NULL, what a job requested is a ceiling to warn about, and it ends as the trace says. */
    struct replay_effective_limits (*effective_limits_of)(const struct hr_job *job, void *context);
    /* Called as each job ends. A negative errno stops the replay and is passed on. */
    int (*on_end)(const struct replayed *job, void *context);
    void *context;
    bool forget_curves; /* runs are learnt without their curves, so there is nothing to match */
};

int replay_run(const struct workload *workload, const struct replay_plan *plan);
