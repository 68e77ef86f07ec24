/* The forecast for a job on one allocation, and how allocations compare. */
#include "estimate/estimate.h"
#include <errno.h>
#include <headroom/requests.h>
#include <math.h>

/* More CPUs pay while doubling them would cut the run time to this share. */
static const double PAYING_SHARE = 0.75;
static const double VAGUE_RATIO = 4;
enum { IDLE_RUNS = 3 }; /* completed runs that it takes to call a job with idle CPUs wasteful */

static void add_neighbours(struct estimate *estimate, const struct lookup *lookup,
                           const struct hr_tracker *tracker) {
    struct hr_neighbour nearest[ESTIMATE_MAX_RUNS];
    size_t most = ESTIMATE_MAX_RUNS / lookup->step_count;
    size_t count = hr_tracker_neighbours(tracker, nearest, most ? most : 1);
    for (size_t i = 0; i < count && estimate->neighbour_count < ESTIMATE_MAX_RUNS; i++) {
        const struct hr_run *run = lookup_run(lookup, nearest[i].id);
        if (run)
            estimate->neighbours[estimate->neighbour_count++] =
                (struct weighted_run){run, nearest[i].weight / lookup->step_count};
    }
}

/* Steps run one after another, so times add up and other needs do not; what slows one is taken to slow them
 * all. */
static void add_step(struct hr_forecast *whole, const struct hr_forecast *step, double time_share) {
    if (whole->similar_runs == 0 || step->similar_runs < whole->similar_runs) {
        whole->similar_runs = step->similar_runs;
        whole->completed_runs = step->completed_runs;
        whole->shared_runs = step->shared_runs;
    }
    for (enum hr_resource i = 0; i < HR_RESOURCE_COUNT; i++) {
        struct hr_range a = hr_forecast_range(whole, i), b = hr_forecast_range(step, i);
        double chance = hr_forecast_risk(whole, i).chance, own = hr_forecast_risk(step, i).chance;
        if (hr_resource_describe(i)->unit == HR_UNIT_SECONDS)
            hr_forecast_set(whole, i, (struct hr_range){a.p10 + b.p10, a.p50 + b.p50, a.p90 + b.p90},
                            (struct hr_risk){chance + time_share * own});
        else
            hr_forecast_set(whole, i,
                            (struct hr_range){fmax(a.p10, b.p10), fmax(a.p50, b.p50), fmax(a.p90, b.p90)},
                            (struct hr_risk){fmax(chance, own)});
    }
    whole->knows_parallel_share |= step->knows_parallel_share;
    whole->cache_room_bytes = fmax(whole->cache_room_bytes, step->cache_room_bytes);
    whole->beyond |= step->beyond;
}

static int follow_steps(struct estimate *estimate, const struct lookup *lookup, struct hr_tracker **trackers,
                        const struct hr_limits *asked) {
    struct hr_limits limits = {0};
    for (enum hr_resource i = 0; i < HR_RESOURCE_COUNT; i++)
        hr_limits_set_ceiling(&limits, i, i == HR_TIME ? 0 : hr_limits_ceiling(asked, i));
    struct hr_forecast steps[LOOKUP_MAX_STEPS];
    double whole_sec = 0;
    for (size_t i = 0; i < lookup->step_count; i++) {
        struct hr_job job = lookup_job(lookup, i, estimate->node_cpus, estimate->node);
        description_set_shape(&job, &estimate->shape);
        if (!(trackers[i] = hr_tracker_create(lookup->earlier.predictor, &job, &limits)))
            return -ENOMEM;
        hr_tracker_forecast(trackers[i], &steps[i]);
        whole_sec += steps[i].similar_runs ? steps[i].runtime_sec.p50 : 0;
    }
    for (enum hr_resource i = 0; i < HR_SIZED_RESOURCES && lookup->step_count == 1 && whole_sec == 0; i++)
        estimate->rough[i] = hr_forecast_range(steps, i);
    for (size_t i = 0; i < lookup->step_count; i++) {
        if (steps[i].similar_runs == 0)
            continue;
        double time_share = steps[i].runtime_sec.p50 / whole_sec;
        limits.ceiling_sec = time_share * lookup->request.time_sec;
        hr_tracker_set_limits(trackers[i], &limits);
        hr_tracker_forecast(trackers[i], &steps[i]);
        add_step(&estimate->forecast, &steps[i], time_share);
        estimate->recommended = lookup->by_commands ? hr_forecast_advise(&estimate->forecast)
                                                    : hr_tracker_recommend(trackers[i], NULL);
        add_neighbours(estimate, lookup, trackers[i]);
        estimate->effect_count += hr_tracker_effects(trackers[i], estimate->effects + estimate->effect_count,
                                                     ESTIMATE_MAX_EFFECTS - estimate->effect_count);
    }
    return 0;
}

struct estimate estimate_of(const struct lookup *lookup, double nodes, double cpus, const char *node) {
    struct estimate estimate = {lookup->shape, lookup->request.cpus, node};
    struct job_shape *shape = &estimate.shape;
    shape->cpus = shape->cpus > 0 ? shape->cpus : estimate.node_cpus * fmax(shape->nodes, 1);
    /* If the script gave tasks and no nodes, more nodes only spread the same tasks. */
    double growth = nodes > 0 && (shape->nodes > 0 || shape->tasks <= 1) ? nodes / fmax(shape->nodes, 1) : 1;
    if (nodes > 0)
        *shape = (struct job_shape){nodes, fmax(round(fmax(shape->tasks, shape->nodes) * growth), nodes),
                                    shape->task_cpus, shape->cpus * growth, round(shape->gpus * growth)};
    if (cpus > 0) {
        estimate.node_cpus =
            shape->cpus > 0 ? cpus * (estimate.node_cpus / shape->cpus) : cpus / fmax(shape->nodes, 1);
        shape->cpus = cpus;
        shape->task_cpus = shape->tasks > 0 ? ceil(cpus / shape->tasks) : 0;
    }
    return estimate;
}

int estimate_make(struct estimate *estimate, const struct lookup *lookup) {
    struct hr_tracker *trackers[LOOKUP_MAX_STEPS] = {0};
    struct hr_limits limits = {0};
    for (enum hr_resource i = 0; i < HR_RESOURCE_COUNT; i++) {
        double amount = hr_resource_describe(i)->ceiling_ends_job ? hr_request_get(&lookup->request, i) : 0;
        hr_limits_set_request(&limits, i, amount);
        hr_limits_set_ceiling(&limits, i, amount);
    }
    int result = follow_steps(estimate, lookup, trackers, &limits);
    for (size_t i = 0; i < lookup->step_count; i++)
        hr_tracker_destroy(trackers[i]);
    estimate->verdict = assessment_of(&estimate->forecast, &limits);
    return result;
}

/* The job may have used all its CPUs in bursts. Those last longer on fewer CPUs, by Amdahl's law. */
void estimate_find_idle(struct estimate *estimate) {
    double all = estimate->shape.cpus, busy = fmax(estimate->forecast.cpu_cores.p90, 1),
           tasks = fmax(estimate->shape.tasks, 1);
    if (estimate->forecast.cpu_cores.p90 == 0 || estimate->forecast.completed_runs == 0 ||
        round(busy) > all / 2)
        return;
    double kept = fmin(tasks * ceil(fmax(estimate->recommended.cpus, 1) / tasks), all),
           share = (1 - 1 / busy) / (1 - 1 / all);
    estimate->idle_cpus = floor(all - round(busy));
    estimate->recommended.cpus = kept;
    estimate->recommended.time_sec *= busy * (1 - share + share / kept);
    struct assessment *verdict = &estimate->verdict;
    verdict->kind = verdict->kind == ASSESSMENT_FITS && estimate->forecast.completed_runs >= IDLE_RUNS
                        ? ASSESSMENT_WASTEFUL
                        : verdict->kind;
    if (verdict->kind == ASSESSMENT_WASTEFUL)
        TEXT_ADD(verdict->judgement, "%sasks for %g CPUs but should keep %g busy",
                 *verdict->judgement ? "; " : "", all, round(busy));
}

bool range_is_vague(const struct hr_range *range) {
    return range->p90 > VAGUE_RATIO * range->p10;
}

void estimates_compare(struct estimate *estimates, size_t count) {
    for (size_t i = 0; i + 1 < count; i++) {
        const struct hr_forecast *fewer = &estimates[i].forecast, *more = &estimates[i + 1].forecast;
        /* With no CPU time on record, nothing is known of CPU counts that were never tried. */
        bool is_guess = (fewer->beyond | more->beyond) & HR_BEYOND_CPUS && !more->knows_parallel_share;
        estimates[i].gain_is_unknown = is_guess;
        if (fewer->similar_runs == 0 || is_guess)
            return;
        double doublings = log2(estimates[i + 1].shape.cpus / estimates[i].shape.cpus);
        if (more->runtime_sec.p50 > fewer->runtime_sec.p50 * pow(PAYING_SHARE, doublings)) {
            estimates[i].last_paying = true;
            return;
        }
    }
}

struct hr_request estimate_request(const struct estimate *estimate, bool cpus_were_chosen) {
    struct hr_request request = estimate->recommended;
    if (cpus_were_chosen && estimate->forecast.similar_runs > 0 && estimate->idle_cpus == 0)
        request.cpus = estimate->node_cpus;
    else if (estimate->shape.cpus > 0)
        request.cpus *= estimate->node_cpus / estimate->shape.cpus;
    return request;
}
