#include "model/tuning.h"

#include <headroom/pool.h>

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
