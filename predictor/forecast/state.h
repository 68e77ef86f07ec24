/* What is known of one job as it runs: its use so far, the runs that it resembles, and its latest forecast.
 */
#pragma once

#include "forecast/match.h"
#include "forecast/progress.h"
#include "forecast/reuse.h"

/* The job's own use of one resource, as of the cached forecast. */
struct own_use {
    double highest;
    struct trend trend;
    double late_growth;
    double enough; /* a request that would do, should the ceiling be passed */
};

/* The latest forecast worked out in full. It is reused until the job or the history has changed enough. */
struct cached_forecast {
    bool valid;
    struct hr_forecast forecast;
    double related_share; /* of the weight, from runs that are not unrelated */
    struct own_use own[HR_RESOURCE_COUNT];
    struct progress_estimate progress;
};

struct job_state {
    struct hr_predictor *predictor;
    struct hr_job job;
    struct traits traits;
    struct parameter parameters[HR_MAX_PARAMETERS];
    struct hr_limits limits;

    struct recording recording;
    struct curve_point points[HR_MAX_SAMPLES];
    struct curve curve;
    struct series_set series;
    struct loops *loops; /* NULL until the job has printed something */
    double t_sec, gap_sec;
    uint64_t need_bytes;
    double highest[HR_RESOURCE_COUNT]; /* so far: the run time, and each peak; 0 for CPUs */

    struct neighbours neighbours;
    struct reuse_forecast reuse; /* from those */
    uint64_t generation;         /* the predictor's, when the neighbours were found */
    double searched_sec;
    struct matches matches;
    struct cached_forecast cached;
    uint64_t forecast_count; /* of those worked out in full */
    bool informed;           /* a forecast has been given with history behind it */
};
