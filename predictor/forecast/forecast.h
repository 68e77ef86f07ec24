/* The one distribution of each resource, from which ranges, warnings, advice, tries and bookings are read.
 * Each match gives a guess, in logarithms, and one more guess stands for the job being like none of them. */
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

/* What is known of one job as it runs: its use so far, the runs that it resembles, and its latest forecast.
 */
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

/* What a reader of the distribution takes as given. */
struct premise {
    enum closeness farthest; /* runs that are less close to the job are left out */
    bool is_repeat;          /* the job is like one of its runs */
    bool weighs_by_length; /* each outcome counts by how long the job would run, and so by what it reserves */
};

void hr_guess_outcome(struct mixture *mixture, const struct job_state *state, enum hr_resource resource,
                      struct premise premise);

/* Finds the job's neighbours afresh. */
void hr_forecast_search(struct job_state *state);

/* Brings the matches and the cached forecast up to date, if the job or the history has moved on. */
void hr_forecast_refresh(struct job_state *state);

/* As hr_tracker_quantile, for a forecast that is up to date. */
double hr_forecast_quantile(const struct job_state *state, enum hr_resource resource, double chance);

/* The p90 for a job that is like the runs of its kind; 0 if there are none. */
double hr_forecast_enough(const struct job_state *state, enum hr_resource resource);
