#include "packing/kinds.h"
#include "model/tuning.h"

#include <errno.h>
#include <stdlib.h>

struct task_kind *hr_kinds_find(struct task_kinds *kinds, const struct hr_task *task) {
    const struct hr_limits *limits = &task->limits;
    uint64_t group =
        hr_key_join(hr_key_of(task->job.name, SIZE_MAX) | 1, hr_key_of(task->job.arguments, SIZE_MAX) | 1);
    double traits[] = {floor(log1p((double)task->job.input_bytes) / ALIKE_LOG),
                       (double)limits->request_bytes,
                       (double)limits->ceiling_bytes,
                       limits->request_sec,
                       limits->request_cpus,
                       task->least_bytes};
    uint64_t key = group;
    for (size_t i = 0; i < sizeof traits / sizeof *traits; i++)
        key = hr_key_join_number(key, traits[i]);
    struct task_kind *kind = hr_table_find_or_add(&kinds->kinds, key, sizeof *kind);
    if (kind && !kind->group) {
        kind->example = *task;
        kind->example.job.id = NULL;
        kind->group = hr_table_find_or_add(&kinds->groups, group, sizeof *kind->group);
    }
    return kind && kind->group ? kind : NULL;
}

void hr_kinds_release(struct task_kinds *kinds) {
    hr_table_free_values(&kinds->kinds);
    hr_table_free_values(&kinds->groups);
}

/* Tasks so large that few fit at once run one after another, which makes each as good as longer. */
static double urgency(const struct hr_estimate *estimate, double budget_bytes) {
    double at_once = fmax(floor(budget_bytes / hr_demand_peak_bytes(&estimate->demand)), 1);
    return estimate->typical_sec * (1 + 1 / at_once);
}

int hr_kind_refresh(const struct task_kinds *kinds, struct task_kind *kind, double now, double stale_before) {
    if (kind->has_estimate && kind->estimated_at >= stale_before &&
        kind->group->ended <= kind->estimated_after + kind->estimated_after / 4)
        return 0;

    struct hr_tracker *tracker =
        hr_tracker_create(kinds->predictor, &kind->example.job, &kind->example.limits);
    if (!tracker)
        return -ENOMEM;
    struct hr_forecast forecast;
    hr_tracker_forecast(tracker, &forecast);
    struct hr_demand demand = hr_demand_forecast(tracker, &forecast, kinds->budget_bytes);
    hr_tracker_destroy(tracker);
    hr_demand_raise(&demand, kind->example.least_bytes);
    bool is_known = forecast.similar_runs > 0 && forecast.runtime_sec.p50 > 0;
    kind->estimate =
        (struct hr_estimate){forecast.similar_runs, is_known ? forecast.runtime_sec.p50 : demand.length_sec,
                             demand, forecast.cache_room_bytes};
    kind->urgency = urgency(&kind->estimate, kinds->budget_bytes);
    kind->has_estimate = true;
    kind->estimated_after = kind->group->ended;
    kind->estimated_at = now;
    return 0;
}

struct hr_demand hr_kind_demand(const struct task_kind *kind) {
    struct hr_demand demand = kind->estimate.demand;
    const struct task_group *group = kind->group;
    if (group->completed == 0)
        hr_demand_raise(&demand, (1 + MARGIN) * group->high_bytes);
    if (kind->estimate.similar_runs == 0 && group->cpus > 0 && kind->example.limits.request_cpus == 0)
        demand.cpus = group->cpus;
    return demand;
}

bool hr_task_enlarge(struct hr_task *task, double peak_bytes, double budget_bytes) {
    double ceiling_bytes = task->limits.ceiling_bytes ? (double)task->limits.ceiling_bytes : INFINITY;
    double most_bytes = fmin(budget_bytes, ceiling_bytes);
    if (task->least_bytes >= most_bytes || peak_bytes >= (1 - LEAST_GAIN) * most_bytes)
        return false;
    double tried_bytes = fmax(fmax(peak_bytes, task->least_bytes), most_bytes / 64);
    task->least_bytes = fmin(fmax(2 * tried_bytes, (double)task->limits.request_bytes), most_bytes);
    task->limits.request_bytes = (uint64_t)task->least_bytes;
    return true;
}
