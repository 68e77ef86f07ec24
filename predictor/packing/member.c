/* What a member of a pool is doing, and what it is expected to need. */
#include "decide/tracker.h"
#include "model/tuning.h"
#include <headroom/pool.h>

struct hr_demand hr_demand_flat(struct hr_amount amount, double length_sec) {
    struct hr_demand demand = {length_sec, amount.cpus};
    for (size_t i = 0; i < HR_DEMAND_STEPS; i++)
        demand.bytes[i] = amount.bytes;
    return demand;
}

double hr_demand_peak_bytes(const struct hr_demand *demand) {
    double peak = 0;
    for (size_t i = 0; i < HR_DEMAND_STEPS; i++)
        peak = fmax(peak, demand->bytes[i]);
    return peak;
}

/* A job that mostly waits leaves its core to others. Any other counts for a whole one, since on a busy
 * machine it measures less than it would take. */
static double expected_cpus(const struct hr_forecast *forecast, const struct hr_limits *limits,
                            double age_sec) {
    bool is_known = forecast->cpu_cores.p90 > 0 && (forecast->similar_runs > 0 || age_sec >= SETTLING_SEC);
    double cores = forecast->cpu_cores.p50;
    if (!is_known || (forecast->similar_runs == 0 && limits->request_cpus > 0))
        return limits->request_cpus > 0 ? limits->request_cpus : 1;
    cores = cores < WAITING_CORES ? WAITING_CORES : fmax(1, floor(4 * cores + 0.5) / 4);
    return limits->request_cpus > 0 ? fmin(cores, limits->request_cpus) : cores;
}

/* The p90 of the need in a stretch. Each match's timing is uncertain, so a stretch takes in what it needed
 * somewhat earlier and later. */
static double need_during(const struct job_state *state, double from_sec, double to_sec) {
    struct guess guesses[MIXTURE_MAX_GUESSES + 1];
    double peak = state->cached.forecast.peak_bytes.p90;
    guesses[0] = (struct guess){.centre = peak, .weight = state->matches.novelty};
    size_t count = 1;
    for (size_t i = 0; i < state->matches.count; i++) {
        const struct match *match = &state->matches.best[i];
        const struct stored_run *run = match->neighbour->run;
        double slack = 1 + clamp(2 * match->runtime_width, ALIKE_LOG, 1), need = peak;
        double pace = run->runtime_sec / match->runtime_sec;
        if (run->curve.count && is_completed_of_kind(match->neighbour))
            need = match->neighbour->scale[HR_MEMORY] *
                   hr_curve_highest(&run->curve, from_sec * pace / slack, to_sec * pace * slack);
        guesses[count++] = (struct guess){.centre = need, .weight = match->surviving_weight};
    }
    return hr_guesses_quantile(guesses, count, 0.9);
}

/* What the similar runs that completed needed in a stretch, on average. The others count as `high_bytes`. */
static double mean_need(const struct job_state *state, double from_sec, double to_sec, double high_bytes) {
    double total = state->matches.novelty * high_bytes, weights = state->matches.novelty;
    for (const struct match *match = state->matches.best; match < state->matches.best + state->matches.count;
         match++) {
        const struct stored_run *run = match->neighbour->run;
        if (!run->curve.count || !is_completed_of_kind(match->neighbour))
            continue;
        double pace = run->runtime_sec / match->runtime_sec, weight = hr_match_weight_at(match, state->t_sec);
        if (from_sec < match->runtime_sec)
            total += weight * match->neighbour->scale[HR_MEMORY] *
                     hr_curve_highest(&run->curve, from_sec * pace, to_sec * pace);
        weights += weight;
    }
    return weights > 0 ? fmin(total / weights, high_bytes) : high_bytes;
}

/* Jobs seldom all run high at once. Where n such jobs fit, the error of their sum grows as the root of n, so
 * each carries that part of the gap between its mean and its p90. */
static void follow_curves(struct hr_demand *demand, const struct hr_tracker *tracker,
                          double share_of_budget) {
    const struct job_state *state = &tracker->state;
    double step_sec = demand->length_sec / HR_DEMAND_STEPS, margin = fmin(sqrt(share_of_budget), 1);
    for (size_t i = 0; i < HR_DEMAND_STEPS; i++) {
        double from_sec = state->t_sec + (double)i * step_sec, to_sec = from_sec + step_sec;
        double p90 = need_during(state, from_sec, to_sec);
        p90 = fmax(p90 > 0 ? p90 : (double)tracker->grants.grant.memory_bytes,
                   i == 0 ? (double)state->need_bytes : 0);
        double mean = mean_need(state, from_sec, to_sec, p90);
        demand->bytes[i] = mean + margin * (p90 - mean);
    }
}

/* Jobs that look things up in one file share its cache, so each counts only what its runs read in for
 * themselves. Cache that the budget could never hold is not worth waiting for. */
static void add_cache(struct hr_demand *demand, double cache_bytes, double budget_bytes) {
    if (hr_demand_peak_bytes(demand) + cache_bytes > budget_bytes)
        return;
    for (size_t i = 0; i < HR_DEMAND_STEPS; i++)
        demand->bytes[i] += cache_bytes;
}

struct hr_demand hr_demand_forecast(struct hr_tracker *tracker, const struct hr_forecast *forecast,
                                    double budget_bytes) {
    const struct hr_limits *limits = &tracker->state.limits;
    hr_forecast_refresh(&tracker->state);
    bool has_time = forecast->similar_runs > 0 && forecast->runtime_sec.p90 > 0;
    bool has_peak = forecast->similar_runs > 0 && forecast->peak_bytes.p90 > 0;
    double left_sec = (has_time ? forecast->runtime_sec.p90 : limits->request_sec) - tracker->state.t_sec;
    double granted_bytes =
        tracker->state.t_sec > 0 ? (double)tracker->grants.grant.memory_bytes : (double)limits->request_bytes;
    struct hr_amount most = {has_peak            ? forecast->peak_bytes.p90
                             : granted_bytes > 0 ? granted_bytes
                                                 : PROGRAM_BYTES,
                             expected_cpus(forecast, limits, tracker->state.t_sec)};
    struct hr_demand demand = hr_demand_flat(most, left_sec > 0 ? left_sec : INFINITY);
    if (has_time && has_peak && left_sec > 0)
        follow_curves(&demand, tracker, most.bytes / budget_bytes);
    add_cache(&demand, tracker->state.reuse.own_bytes, budget_bytes);
    return demand;
}

static void follow_growth(struct hr_member *member, double elapsed_sec) {
    double rise = member->need_bytes - member->mark_bytes;
    member->steady_sec += elapsed_sec;
    if (rise > fmax(MEBIBYTE, member->mark_bytes / 100)) {
        member->mark_gap_sec = elapsed_sec;
        member->rate_bytes = rise / fmax(elapsed_sec, POOL_STEP_SEC / 5);
        member->mark_bytes = member->need_bytes;
        member->steady_sec = 0;
    } else if (-rise > fmax(HELPER_BYTES, member->mark_bytes / 10)) {
        member->mark_bytes = member->need_bytes;
    }
}

static void follow_progress(struct hr_member *member, const struct hr_sample *sample, double elapsed_sec) {
    double moved_bytes = fmax((double)sample->read_bytes - member->read_bytes, 0);
    double work_sec = fmax(sample->cpu_cores, 0) * elapsed_sec + moved_bytes / BYTES_PER_CORE_SEC;
    member->read_bytes += moved_bytes;
    member->busy_sec = fmax(member->busy_sec + work_sec - WAITING_CORES * elapsed_sec, 0);
    bool has_progressed = member->busy_sec >= POOL_STEP_SEC || member->steady_sec == 0;
    member->idle_sec = has_progressed ? 0 : member->idle_sec + elapsed_sec;
    member->busy_sec = has_progressed ? 0 : member->busy_sec;
}

void hr_member_observe(struct hr_member *member, const struct hr_sample *sample,
                       const struct hr_forecast *forecast, const struct hr_grant *grant) {
    double elapsed_sec = fmax(sample->t_sec - member->age_sec, 0), need = (double)sample->need_bytes;
    bool is_known = forecast->similar_runs > 0;
    member->age_sec += elapsed_sec;
    member->work_sec += elapsed_sec * fmax(sample->cpu_cores, 1);
    member->need_bytes = need;
    member->peak_bytes = is_known ? forecast->peak_bytes.p50 : 0;
    follow_growth(member, elapsed_sec);
    follow_progress(member, sample, elapsed_sec);
    bool is_growing = member->steady_sec <= fmax(SETTLING_SEC, member->mark_gap_sec / 2);
    double spare = fmax((double)grant->memory_bytes - need, 0);
    member->step_bytes =
        is_growing ? fmin(fmax(member->rate_bytes * POOL_STEP_SEC, need / 100), need / 8) : 0;
    member->want_bytes = is_growing ? fmax(member->step_bytes, fmin(spare, need / 2)) : 0;
}

void hr_member_count_pause(struct hr_member *member, double elapsed_sec, double stalled_sec) {
    member->paused_sec += elapsed_sec;
    member->stall_sec = fmax(member->stall_sec, fmin(stalled_sec, member->paused_sec));
}

void hr_member_foresee(struct hr_member *member, struct hr_tracker *tracker,
                       const struct hr_forecast *forecast, double budget_bytes, double now) {
    double lifetime_sec = fmax(fmin(member->age_sec, member->demand.length_sec) / 8, POOL_STEP_SEC);
    if (member->demand.length_sec > 0 && now - member->demand_at < lifetime_sec)
        return;
    member->demand = hr_demand_forecast(tracker, forecast, budget_bytes);
    member->demand_at = now;
}

/* Jobs outside the pool's control run for as long as they like, so they count only if no other runs. */
double hr_pool_stalled_sec(const struct hr_member *members, size_t count) {
    double least_sec[2] = {INFINITY, INFINITY};
    for (const struct hr_member *member = members; member < members + count; member++)
        if (member->state == HR_MEMBER_RUNNING)
            least_sec[member->is_fixed] = fmin(least_sec[member->is_fixed], member->idle_sec);
    return isfinite(least_sec[false]) ? least_sec[false] : isfinite(least_sec[true]) ? least_sec[true] : 0;
}
