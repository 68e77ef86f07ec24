/* Runs a workload through the predictor on a simulated clock. At each moment the predictor knows only what a
 * live one could: the jobs that have ended, and the checkpoints of those still running. */
#pragma once

#include "history/workload.h"
#include <headroom/requests.h>

/* The grant and the forecasts at one moment. */
struct replay_step {
    double grant_bytes;
    double p50[HR_RESOURCE_COUNT], p90[HR_RESOURCE_COUNT];
};

struct replay_limits {
    struct hr_limits limits;
    bool warns, adapts;
    bool enforces;       /* a job that passes a ceiling ends there, whatever the trace says */
    double fatal_chance; /* a warned job this likely to pass its time ceiling ends at once; 0 for never */
};

/* A job ends early when it is all but sure to pass its time ceiling. */
enum replay_ending { ENDED_AS_RECORDED, ENDED_AT_CEILING, ENDED_EARLY };

/* The chances whose quantiles are checked against what became of each job. */
enum { REPLAY_CHANCE_COUNT = 3 };
static const double REPLAY_CHANCES[REPLAY_CHANCE_COUNT] = {0.5, 0.8, 0.95};

struct replayed {
    const struct hr_run *run;
    struct replay_limits effective;
    enum replay_ending ending;
    enum hr_resource ended_for; /* unless it ended as recorded */
    double end_sec;
    size_t sampled;                        /* how much of the curve was reached */
    const struct replay_step *steps;       /* one from before the start, and one for each sample reached */
    size_t similar_runs;                   /* before the start */
    double warning_sec[HR_RESOURCE_COUNT]; /* the first of each; negative for none */
    struct hr_tries tries[HR_SIZED_RESOURCES];                 /* as `submit` would have chosen them */
    double quantiles[HR_SIZED_RESOURCES][REPLAY_CHANCE_COUNT]; /* as of the same moment */
    double bookings[HR_SIZED_RESOURCES]; /* as of the job's start; 0 leaves the owner's figure */
};

struct replay_plan {
    /* If NULL, what a job requested is a ceiling to warn about, and it ends as the trace says. */
    struct replay_limits (*limits_of)(const struct hr_job *job, void *context);
    /* Called as each job ends. A negative errno stops the replay and is passed on. */
    int (*on_end)(const struct replayed *job, void *context);
    void *context;
    bool sizes_requests, books;
    bool forget_curves; /* runs are learnt without their curves, so there is nothing to match */
};

/* When the job, as recorded, went above its ceiling; negative if it did not or had none. With no sample to
 * show the moment, that is its end. */
double replay_passed_sec(const struct replayed *job, enum hr_resource resource);

int replay_run(const struct workload *workload, const struct replay_plan *plan);
