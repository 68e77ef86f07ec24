#include <headroom/pool.h>

#include <math.h>

#define NOISE_BYTES 0x1p20
#define UNKNOWN_JOB_BYTES 0x1p25
#define REACTION_SEC 0.05 /* from growth to the pause that stops it */
#define SETTLING_SEC 0.25
#define IDLE_CORES 0.01

/* A job that mostly waits leaves its core to others. Any other counts for a whole one, since on a busy
 * machine it measures less than it would take. */
#define WAITING_CORES 0.15
#define WAITING_JOB_CPUS 0.125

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

static double expected_cpus(const struct hr_forecast *forecast, const struct hr_limits *limits,
                            double age_sec) {
    bool is_known = forecast->cpu_cores.p90 > 0 && (forecast->similar_runs > 0 || age_sec >= SETTLING_SEC);
    double cores = forecast->cpu_cores.p50;
    if (!is_known || (forecast->similar_runs == 0 && limits->request_cpus > 0))
        return limits->request_cpus > 0 ? limits->request_cpus : 1;
    cores = cores < WAITING_CORES ? WAITING_JOB_CPUS : fmax(1, floor(4 * cores + 0.5) / 4);
    return limits->request_cpus > 0 ? fmin(cores, limits->request_cpus) : cores;
}

struct hr_demand hr_demand_forecast(struct hr_tracker *tracker, const struct hr_forecast *forecast,
                                    const struct hr_limits *limits, double age_sec, double fallback_bytes) {
    bool is_known = forecast->similar_runs > 0;
    double whole_sec =
        is_known && forecast->runtime_sec.p90 > 0 ? forecast->runtime_sec.p90 : limits->request_sec;
    fallback_bytes = fallback_bytes > 0 ? fallback_bytes : UNKNOWN_JOB_BYTES;
    double left_sec = whole_sec > age_sec ? whole_sec - age_sec : INFINITY;
    struct hr_demand demand = hr_demand_flat(
        (struct hr_amount){fallback_bytes, expected_cpus(forecast, limits, age_sec)}, left_sec);
    if (!is_known || forecast->peak_bytes.p90 <= 0)
        return demand;
    uint64_t profile[HR_DEMAND_STEPS] = {0};
    if (isfinite(left_sec))
        hr_tracker_profile(tracker, left_sec / HR_DEMAND_STEPS, profile, HR_DEMAND_STEPS);
    for (size_t i = 0; i < HR_DEMAND_STEPS; i++)
        demand.bytes[i] = profile[i] ? (double)profile[i]
                          : i        ? demand.bytes[i - 1]
                                     : forecast->peak_bytes.p90;
    return demand;
}

static void follow_growth(struct hr_member *member, double elapsed_sec) {
    double rise = member->need_bytes - member->mark_bytes;
    member->steady_sec += elapsed_sec;
    if (rise > fmax(NOISE_BYTES, member->mark_bytes / 100)) {
        member->mark_gap_sec = elapsed_sec;
        member->rate_bytes = rise / fmax(elapsed_sec, REACTION_SEC / 5);
        member->mark_bytes = member->need_bytes;
        member->steady_sec = 0;
    } else if (rise < -member->mark_bytes / 10) {
        member->mark_bytes = member->need_bytes;
    }
}

void hr_member_observe(struct hr_member *member, const struct hr_sample *sample,
                       const struct hr_forecast *forecast, const struct hr_grant *grant) {
    double elapsed_sec = fmax(sample->t_sec - member->age_sec, 0), need = (double)sample->need_bytes;
    bool is_known = forecast->similar_runs > 0;
    bool is_idle = sample->cpu_cores < IDLE_CORES && !(is_known && sample->t_sec < forecast->runtime_sec.p90);
    member->age_sec += elapsed_sec;
    member->work_sec += elapsed_sec * fmax(sample->cpu_cores, 1);
    member->idle_sec = is_idle ? member->idle_sec + elapsed_sec : 0;
    member->need_bytes = need;
    member->peak_bytes = is_known ? forecast->peak_bytes.p50 : 0;
    follow_growth(member, elapsed_sec);
    bool is_growing = member->steady_sec <= fmax(SETTLING_SEC, member->mark_gap_sec / 2);
    double spare = fmax((double)grant->memory_bytes - need, 0);
    member->step_bytes = is_growing ? fmin(fmax(member->rate_bytes * REACTION_SEC, need / 100), need / 8) : 0;
    member->want_bytes = is_growing ? fmax(member->step_bytes, fmin(spare, need / 2)) : 0;
}

void hr_member_foresee(struct hr_member *member, struct hr_tracker *tracker,
                       const struct hr_forecast *forecast, const struct hr_limits *limits,
                       const struct hr_grant *grant, double now) {
    double lifetime_sec = fmax(fmin(member->age_sec, member->demand.length_sec) / 8, REACTION_SEC);
    if (member->demand.length_sec > 0 && now - member->demand_at < lifetime_sec)
        return;
    member->demand =
        hr_demand_forecast(tracker, forecast, limits, member->age_sec, (double)grant->memory_bytes);
    member->demand_at = now;
}
