/* What is known of one job as it runs, and the distribution of each of its resources. */
#pragma once

#include "forecast/mixture.h"
#include "forecast/neighbours.h"
#include "output/loops.h"

/* match.c */

struct match {
    const struct neighbour *neighbour;
    double weight;
    double surviving_weight; /* what is left of it, given that the job had not ended when it was matched */
    /* The job's second is `pace` of the run's seconds, and the run's need times `scale` is the job's. */
    double pace, scale;
    double runtime_sec, runtime_width;
    double high_bytes; /* the run's scaled need by now; 0 when there is nothing to compare */
};

struct matches {
    struct match best[MIXTURE_MAX_GUESSES];
    size_t count;
    double novelty; /* the weight of the job being like none of them */
};

/* `now_sec` is since the epoch. */
void hr_matches_find(struct matches *matches, const struct neighbours *neighbours, const struct curve *own,
                     double now_sec);

/* The width of the guess that one run gives, where like runs stray by `noise`. */
double hr_run_width(const struct neighbours *neighbours, const struct neighbour *neighbour,
                    enum hr_resource resource, double noise);

/* The weight that a match keeps once it is known that the job has run for `t_sec`. */
double hr_match_weight_at(const struct match *match, double t_sec);

/* How far the matches' peaks stray, in logarithms. Runs of one name may disagree widely while those whose
 * curves match agree well. */
double hr_matches_noise(const struct matches *matches, const struct neighbours *neighbours,
                        enum hr_resource resource);

/* progress.c */

/* All zero when the output says nothing that can be believed. */
struct progress_estimate {
    uint64_t loop_id;
    double total;
    double credible; /* the chance that the loop is one, with this total, and that its pace will hold */
    double whole;    /* the chance that the job then ends with it */
    double end_sec;
    double width; /* how unsure that end is, in logarithms */
};

/* Chooses the outermost loop that can be believed. `loops` may be NULL. */
struct progress_estimate hr_progress_estimate(const struct loops *loops, const struct neighbours *neighbours,
                                              const struct traits *traits, double t_sec);

/* Adds the estimate to a mixture of run times. */
void hr_progress_mix(struct mixture *mixture, const struct progress_estimate *estimate);

/* Puts where the chosen loop now stands into a forecast. */
void hr_progress_report(const struct loops *loops, const struct progress_estimate *estimate,
                        struct hr_forecast *forecast);

/* The loop that has spanned the most of the job, for later runs to go by. */
struct hr_counter hr_progress_summarise(const struct loops *loops, double t_sec);

/* forecast.c */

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
