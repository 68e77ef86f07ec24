#include "model/array.h"
#include "model/tuning.h"
#include "packing/backlog.h"

#include <errno.h>
#include <headroom/packing.h>
#include <stdlib.h>

struct running_task {
    size_t tag;
    struct task_kind *kind;
    struct hr_member member;
    double started_at;
    bool is_settled;
};

struct hr_queue {
    struct hr_queue_settings settings;
    struct task_kinds kinds;
    struct backlog backlog;
    struct running_task *workers;
    size_t running, capacity;
    size_t allowed, ended;
    double ended_sec, began_at, ramped_at, now;
    bool has_begun, has_started;
    struct hr_wait wait;
    struct waiting_list *window[BACKLOG_WINDOW];
    size_t window_count;
};

struct hr_queue *hr_queue_create(struct hr_predictor *predictor, const struct hr_queue_settings *settings) {
    struct hr_queue *queue = calloc(1, sizeof *queue);
    if (!queue)
        return NULL;
    queue->settings = *settings;
    queue->kinds = (struct task_kinds){predictor, settings->budget.bytes};
    queue->backlog.keeps_order = settings->jobs == 1;
    queue->allowed = settings->jobs ? settings->jobs : 1;
    if (settings->jobs)
        queue->settings.budget.cpus = INFINITY;
    return queue;
}

void hr_queue_destroy(struct hr_queue *queue) {
    if (!queue)
        return;
    hr_backlog_release(&queue->backlog);
    hr_kinds_release(&queue->kinds);
    free(queue->workers);
    free(queue);
}

/* Running tasks teach the predictor too, so estimates are renewed, ever more rarely, even if none ends. */
static int refresh(struct hr_queue *queue, struct task_kind *kind) {
    double lifetime_sec = fmax((queue->now - queue->began_at) / 5, 1);
    return hr_kind_refresh(&queue->kinds, kind, queue->now, queue->now - lifetime_sec);
}

int hr_queue_estimate(struct hr_queue *queue, const struct hr_task *task, struct hr_estimate *estimate) {
    struct task_kind *kind = hr_kinds_find(&queue->kinds, task);
    if (!kind || refresh(queue, kind) < 0)
        return -ENOMEM;
    *estimate = kind->estimate;
    return 0;
}

int hr_queue_add(struct hr_queue *queue, const struct hr_task *task, size_t tag) {
    struct task_kind *kind = hr_kinds_find(&queue->kinds, task);
    return kind ? hr_backlog_add(&queue->backlog, kind, tag) : -ENOMEM;
}

static struct running_task *find_worker(struct hr_queue *queue, size_t tag) {
    for (size_t i = 0; i < queue->running; i++)
        if (queue->workers[i].tag == tag)
            return &queue->workers[i];
    return NULL;
}

static void settle(struct hr_queue *queue, struct running_task *worker) {
    worker->kind->group->settled += !worker->is_settled;
    worker->is_settled = queue->has_started = true;
}

/* Until a task has settled, what was expected of it says more than its own first samples. */
void hr_queue_report(struct hr_queue *queue, size_t tag, const struct hr_member *member) {
    struct running_task *worker = find_worker(queue, tag);
    if (!worker)
        return;
    struct task_group *group = worker->kind->group;
    struct hr_member planned = worker->member;
    worker->member = *member;
    worker->member.joined_at = worker->started_at;
    group->high_bytes = fmax(group->high_bytes, member->need_bytes);
    if (member->steady_sec >= SETTLING_SEC)
        settle(queue, worker);
    if (worker->is_settled) {
        group->cpus = fmax(group->cpus, member->demand.cpus);
        demand_raise(&worker->member.demand, worker->kind->example.least_bytes);
    } else {
        worker->member.demand = planned.demand;
        worker->member.demand_at = planned.demand_at;
    }
    if (group->completed == 0)
        demand_raise(&worker->member.demand, group->high_bytes);
}

void hr_queue_finish(struct hr_queue *queue, size_t tag, const struct hr_run *run) {
    struct running_task *worker = find_worker(queue, tag);
    if (!worker)
        return;
    struct task_group *group = worker->kind->group;
    settle(queue, worker);
    group->running--;
    group->ended++;
    queue->ended++;
    queue->ended_sec += run ? run->runtime_sec : queue->now - worker->started_at;
    *worker = queue->workers[--queue->running];
    if (!run)
        return;
    group->completed += run->status == HR_COMPLETED;
    group->high_bytes = fmax(group->high_bytes, (double)run->peak_bytes);
    hr_predictor_learn(queue->kinds.predictor, run);
}

/* Running tasks count once they are older than the mean of those that ended. It is 0 until one has ended. */
static double mean_task_sec(const struct hr_queue *queue) {
    double total_sec = queue->ended_sec, count = (double)queue->ended;
    if (queue->ended == 0)
        return 0;
    for (size_t i = 0; i < queue->running; i++) {
        double age_sec = queue->now - queue->workers[i].started_at;
        if (age_sec > queue->ended_sec / (double)queue->ended) {
            total_sec += age_sec;
            count++;
        }
    }
    return total_sec / count;
}

static void ramp_up(struct hr_queue *queue) {
    for (size_t i = 0; i < queue->running; i++)
        if (queue->now - queue->workers[i].started_at >= STALL_LONG_SEC)
            settle(queue, &queue->workers[i]);
    if (queue->settings.jobs || queue->wait.cause != HR_WAIT_RAMP ||
        queue->now - queue->ramped_at < POOL_STEP_SEC)
        return;
    struct hr_ramp ramp = {queue->allowed,
                           MOST_WORKERS,
                           1,
                           queue->backlog.waiting + queue->running,
                           mean_task_sec(queue),
                           POOL_STEP_SEC,
                           queue->has_started || queue->now - queue->began_at > START_UP_SEC};
    queue->allowed = hr_ramp_workers(&ramp);
    queue->ramped_at = queue->now;
}

/* Until one of a group has completed, its tasks double only as fast as they show what they need. */
static bool is_learning(const struct hr_queue *queue, const struct task_kind *kind) {
    const struct task_group *group = kind->group;
    if (group->completed > 0 || group->running == 0 || kind->example.limits.request_bytes > 0)
        return false;
    return group->running >= 2 * group->settled &&
           (group->settled == 0 ||
            (double)(group->running + 1) * SAFE_FACTOR * group->high_bytes > queue->settings.budget.bytes);
}

static bool is_too_late(const struct hr_queue *queue, const struct task_kind *kind) {
    return queue->settings.deadline_at > 0 && queue->ended > 0 && isfinite(kind->estimate.typical_sec) &&
           queue->now + kind->estimate.typical_sec > queue->settings.deadline_at;
}

static struct hr_wait offer(struct hr_queue *queue, struct hr_round *round, struct waiting_list *list,
                            const struct hr_demand *demand) {
    enum hr_wait_cause cause = is_too_late(queue, list->kind)     ? HR_WAIT_DEADLINE
                               : queue->running >= queue->allowed ? HR_WAIT_RAMP
                               : is_learning(queue, list->kind)   ? HR_WAIT_LEARNING
                                                                  : HR_WAIT_NONE;
    return cause ? (struct hr_wait){cause, INFINITY} : hr_round_offer(round, demand, &list->promise);
}

static size_t start(struct hr_queue *queue, struct waiting_list *list, const struct hr_demand *demand) {
    struct hr_member member = {
        .state = HR_MEMBER_RUNNING, .joined_at = queue->now, .demand_at = queue->now, .demand = *demand};
    size_t tag = hr_backlog_take(&queue->backlog, list);
    queue->workers[queue->running++] = (struct running_task){tag, list->kind, member, queue->now};
    list->kind->group->running++;
    queue->has_started |= list->kind->estimate.similar_runs > 0;
    return tag;
}

/* The wait that is reported is the first, unless only the ramp or the first's deadline stands in the way. */
static size_t start_what_fits(struct hr_queue *queue, struct hr_round *round, size_t *tags, size_t most) {
    size_t started = 0;
    queue->wait = (struct hr_wait){HR_WAIT_NONE};
    for (size_t i = 0; i < queue->window_count && started < most && queue->wait.cause != HR_WAIT_RAMP; i++) {
        struct waiting_list *list = queue->window[i];
        struct hr_demand demand = hr_kind_demand(list->kind);
        struct hr_wait wait = {HR_WAIT_NONE};
        while (list->first < list->count && started < most &&
               !(wait = offer(queue, round, list, &demand)).cause)
            tags[started++] = start(queue, list, &demand);
        if (wait.cause &&
            (!queue->wait.cause || queue->wait.cause == HR_WAIT_DEADLINE || wait.cause == HR_WAIT_RAMP))
            queue->wait = wait;
    }
    return started;
}

static int prepare(struct hr_queue *queue, double now, size_t most) {
    queue->began_at = queue->has_begun ? queue->began_at : now;
    queue->has_begun = true;
    queue->now = now;
    queue->window_count = hr_backlog_window(&queue->backlog, queue->window);
    for (size_t i = 0; i < queue->window_count; i++)
        if (refresh(queue, queue->window[i]->kind) < 0)
            return -ENOMEM;
    hr_backlog_rank(queue->window, queue->window_count);
    ramp_up(queue);
    return ARRAY_RESERVE(queue->workers, queue->capacity, queue->running + most) ? 0 : -ENOMEM;
}

int hr_queue_dispatch(struct hr_queue *queue, double now, const struct hr_member *others, size_t other_count,
                      size_t *tags, size_t most) {
    size_t count = queue->running + other_count;
    struct hr_member *members = prepare(queue, now, most) == 0 ? calloc(count + 1, sizeof *members) : NULL;
    if (!members)
        return -ENOMEM;
    for (size_t i = 0; i < count; i++)
        members[i] = i < other_count ? others[i] : queue->workers[i - other_count].member;
    struct hr_round *round = hr_round_create(queue->settings.budget, members, count, now);
    for (struct hr_member *other = members; round && other < members + other_count; other++)
        if (other->state == HR_MEMBER_WAITING)
            hr_round_offer(round, &other->demand, &other->promise);
    int result = round ? (int)start_what_fits(queue, round, tags, most) : -ENOMEM;
    hr_round_destroy(round);
    free(members);
    return result;
}

static double typical_sec(const struct task_kind *kind, double mean_sec) {
    return isfinite(kind->estimate.typical_sec) || mean_sec == 0 ? kind->estimate.typical_sec : mean_sec;
}

struct hr_queue_status hr_queue_status(const struct hr_queue *queue) {
    double mean_sec = mean_task_sec(queue), work_sec = 0, longest_sec = 0;
    size_t seen = 0;
    for (size_t i = 0; i < queue->window_count; i++) {
        const struct waiting_list *list = queue->window[i];
        seen += list->count - list->first;
        if (list->count > list->first)
            work_sec += (double)(list->count - list->first) * typical_sec(list->kind, mean_sec);
    }
    work_sec *= seen ? (double)queue->backlog.waiting / (double)seen : 1;
    for (const struct running_task *worker = queue->workers; worker < queue->workers + queue->running;
         worker++) {
        double age_sec = queue->now - worker->started_at;
        double left_sec = fmax(typical_sec(worker->kind, mean_sec) - age_sec, age_sec / 10);
        work_sec += left_sec;
        longest_sec = fmax(longest_sec, left_sec);
    }
    return (struct hr_queue_status){queue->backlog.waiting, queue->running, queue->wait,
                                    fmax(longest_sec, work_sec / fmax((double)queue->running, 1))};
}
