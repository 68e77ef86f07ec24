#include "estimate/estimate.h"
#include <errno.h>
#include <math.h>

/* More CPUs pay while doubling them would cut the run time to this share. */
static const double PAYING_SHARE = 0.75;
static const double VAGUE_RATIO = 4;

static void add_witnesses(struct estimate *estimate, const struct survey *survey,
                          const struct hr_tracker *tracker) {
    struct hr_neighbour neighbours[ESTIMATE_MAX_RUNS];
    size_t most = ESTIMATE_MAX_RUNS / survey->step_count;
    size_t count = hr_tracker_neighbours(tracker, neighbours, most ? most : 1);
    for (size_t i = 0; i < count && estimate->witness_count < ESTIMATE_MAX_RUNS; i++) {
        const struct hr_run *run = survey_run(survey, neighbours[i].id);
        if (run)
            estimate->witnesses[estimate->witness_count++] =
                (struct witness){run, neighbours[i].weight / survey->step_count};
    }
}

static struct hr_range range_sum(struct hr_range a, struct hr_range b) {
    return (struct hr_range){a.p10 + b.p10, a.p50 + b.p50, a.p90 + b.p90};
}

static struct hr_range range_greater(struct hr_range a, struct hr_range b) {
    return (struct hr_range){fmax(a.p10, b.p10), fmax(a.p50, b.p50), fmax(a.p90, b.p90)};
}

/* Steps run one after another, and what slows one is taken to slow them all. */
static void add_step(struct hr_forecast *whole, const struct hr_forecast *step, double time_share) {
    if (whole->similar_runs == 0 || step->similar_runs < whole->similar_runs) {
        whole->similar_runs = step->similar_runs;
        whole->completed_runs = step->completed_runs;
    }
    whole->peak_bytes = range_greater(whole->peak_bytes, step->peak_bytes);
    whole->cpu_cores = range_greater(whole->cpu_cores, step->cpu_cores);
    whole->runtime_sec = range_sum(whole->runtime_sec, step->runtime_sec);
    whole->memory_risk.chance = fmax(whole->memory_risk.chance, step->memory_risk.chance);
    whole->time_risk.chance += time_share * step->time_risk.chance;
    whole->knows_parallel_share |= step->knows_parallel_share;
    whole->beyond |= step->beyond;
}

static int follow_steps(struct estimate *estimate, const struct survey *survey,
                        struct hr_tracker **trackers) {
    struct hr_limits limits = {.ceiling_bytes = survey->request.memory_bytes};
    struct hr_forecast steps[SURVEY_MAX_STEPS];
    double whole_sec = 0;
    for (size_t i = 0; i < survey->step_count; i++) {
        struct hr_job job = survey_job(survey, i, estimate->cpus, estimate->node);
        if (!(trackers[i] = hr_tracker_create(survey->predictor, &job, &limits)))
            return -ENOMEM;
        hr_tracker_forecast(trackers[i], &steps[i]);
        whole_sec += steps[i].similar_runs ? steps[i].runtime_sec.p50 : 0;
    }
    for (size_t i = 0; i < survey->step_count; i++) {
        if (steps[i].similar_runs == 0)
            continue;
        double time_share = steps[i].runtime_sec.p50 / whole_sec;
        limits.ceiling_sec = time_share * survey->request.time_sec;
        hr_tracker_set_limits(trackers[i], &limits);
        hr_tracker_forecast(trackers[i], &steps[i]);
        add_step(&estimate->forecast, &steps[i], time_share);
        add_witnesses(estimate, survey, trackers[i]);
    }
    return 0;
}

int estimate_make(struct estimate *estimate, const struct survey *survey) {
    struct hr_tracker *trackers[SURVEY_MAX_STEPS] = {0};
    *estimate = (struct estimate){estimate->cpus, estimate->node};
    int result = follow_steps(estimate, survey, trackers);
    for (size_t i = 0; i < survey->step_count; i++)
        hr_tracker_destroy(trackers[i]);
    const struct hr_request *asked = &survey->request;
    struct hr_limits limits = {asked->memory_bytes, asked->memory_bytes, asked->time_sec, asked->time_sec};
    estimate->verdict = assessment_of(&estimate->forecast, &limits);
    return result;
}

bool range_is_vague(const struct hr_range *range) {
    return range->p90 > VAGUE_RATIO * range->p10;
}

void estimates_compare(struct estimate *estimates, size_t count) {
    for (size_t i = 0; i + 1 < count; i++) {
        const struct hr_forecast *fewer = &estimates[i].forecast, *more = &estimates[i + 1].forecast;
        /* With no CPU time on record, nothing is known of CPU counts that were never tried. */
        bool is_guess = (fewer->beyond | more->beyond) & HR_BEYOND_CPUS && !more->knows_parallel_share;
        if (fewer->similar_runs == 0 || is_guess)
            return;
        double doublings = log2(estimates[i + 1].cpus / estimates[i].cpus);
        if (more->runtime_sec.p50 > fewer->runtime_sec.p50 * pow(PAYING_SHARE, doublings)) {
            estimates[i].last_paying = true;
            return;
        }
    }
}

struct hr_request estimate_request(const struct estimate *estimate, bool cpus_were_chosen) {
    struct hr_request request = hr_forecast_advise(&estimate->forecast);
    if (cpus_were_chosen && estimate->forecast.similar_runs > 0)
        request.cpus = estimate->cpus;
    return request;
}
