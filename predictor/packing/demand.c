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

void hr_demand_raise(struct hr_demand *demand, double least_bytes) {
    for (size_t i = 0; i < HR_DEMAND_STEPS; i++)
        demand->bytes[i] = fmax(demand->bytes[i], least_bytes);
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

/* What the similar runs that completed needed in a stretch, on average. The others count as `high_bytes`. */
static double mean_need(const struct hr_tracker *tracker, double from_sec, double to_sec, double high_bytes) {
    double total = tracker->state.matches.novelty * high_bytes, weights = tracker->state.matches.novelty;
    for (const struct match *match = tracker->state.matches.best;
         match < tracker->state.matches.best + tracker->state.matches.count; match++) {
        const struct stored_run *run = match->neighbour->run;
        if (!run->curve.count || !is_completed_of_kind(match->neighbour))
            continue;
        double pace = run->runtime_sec / match->runtime_sec,
               weight = hr_match_weight_at(match, tracker->state.t_sec);
        if (from_sec < match->runtime_sec)
            total += weight * match->neighbour->scale[HR_MEMORY] *
                     hr_curve_highest(&run->curve, from_sec * pace, to_sec * pace);
        weights += weight;
    }
    return weights > 0 ? fmin(total / weights, high_bytes) : high_bytes;
}

/* Jobs seldom all run high at once. Where n such jobs fit, the error of their sum grows as the root of n, so
 * each carries that part of the gap between its mean and its p90. */
static void follow_curves(struct hr_demand *demand, struct hr_tracker *tracker, double share_of_budget) {
    uint64_t high[HR_DEMAND_STEPS];
    double step_sec = demand->length_sec / HR_DEMAND_STEPS, margin = fmin(sqrt(share_of_budget), 1);
    hr_tracker_profile(tracker, step_sec, high, HR_DEMAND_STEPS);
    for (size_t i = 0; i < HR_DEMAND_STEPS; i++) {
        double from_sec = tracker->state.t_sec + (double)i * step_sec,
               p90 = high[i] ? (double)high[i] : demand->bytes[i];
        double mean = mean_need(tracker, from_sec, from_sec + step_sec, p90);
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
