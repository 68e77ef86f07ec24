#include "packing/backlog.h"

#include "model/array.h"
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
    demand_raise(&demand, kind->example.least_bytes);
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
    demand.least_bytes = fmax(kind->example.least_bytes, PROGRAM_BYTES);
    if (group->completed == 0)
        demand_raise(&demand, (1 + MARGIN) * group->high_bytes);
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

static struct waiting_list *find_list(struct backlog *backlog, struct task_kind *kind) {
    uint64_t key = hr_key_join((uintptr_t)kind, 1);
    struct waiting_list *list = backlog->keeps_order ? backlog->newest : hr_table_find(&backlog->open, key);
    if (list && list->kind == kind)
        return list;
    list = calloc(1, sizeof *list);
    if (!list || (!backlog->keeps_order && hr_table_add(&backlog->open, key, list) < 0)) {
        free(list);
        return NULL;
    }
    *list = (struct waiting_list){kind, backlog->wave, backlog->arrivals++};
    backlog->wave += backlog->keeps_order;
    *(backlog->newest ? &backlog->newest->next : &backlog->oldest) = list;
    return backlog->newest = list;
}

int hr_backlog_add(struct backlog *backlog, struct task_kind *kind, size_t tag) {
    struct waiting_list *list = find_list(backlog, kind);
    if (!list || !ARRAY_RESERVE(list->tags, list->capacity, list->count + 1))
        return -ENOMEM;
    list->tags[list->count++] = tag;
    backlog->waiting++;
    return 0;
}

size_t hr_backlog_take(struct backlog *backlog, struct waiting_list *list) {
    backlog->waiting--;
    list->promise = (struct hr_promise){0};
    return list->tags[list->first++];
}

static void remove_list(struct waiting_list **link) {
    struct waiting_list *list = *link;
    *link = list->next;
    free(list->tags);
    free(list);
}

void hr_backlog_release(struct backlog *backlog) {
    while (backlog->oldest)
        remove_list(&backlog->oldest);
    free(backlog->open.slots);
}

size_t hr_backlog_window(struct backlog *backlog, struct waiting_list *window[BACKLOG_WINDOW]) {
    free(backlog->open.slots);
    backlog->open = (struct hash_table){0};
    backlog->wave++;
    size_t count = 0;
    struct waiting_list **link = &backlog->oldest;
    while (*link && count < BACKLOG_WINDOW) {
        if ((*link)->first == (*link)->count) {
            remove_list(link);
        } else {
            window[count++] = *link;
            link = &(*link)->next;
        }
    }
    if (!*link)
        backlog->newest = count ? window[count - 1] : NULL;
    return count;
}

static int by_rank(const void *left, const void *right) {
    const struct waiting_list *a = *(struct waiting_list *const *)left,
                              *b = *(struct waiting_list *const *)right;
    if (a->wave != b->wave)
        return a->wave < b->wave ? -1 : 1;
    if (a->kind->urgency != b->kind->urgency)
        return a->kind->urgency > b->kind->urgency ? -1 : 1;
    if (a->kind->example.job.input_bytes != b->kind->example.job.input_bytes)
        return a->kind->example.job.input_bytes > b->kind->example.job.input_bytes ? -1 : 1;
    return (a->arrival > b->arrival) - (a->arrival < b->arrival);
}

void hr_backlog_rank(struct waiting_list **window, size_t count) {
    qsort(window, count, sizeof(struct waiting_list *), by_rank);
}
