/* Decides which waiting jobs may start. This is EASY backfilling, with forecast curves in place of fixed
 * requests. */
#include "model/array.h"
#include "model/tuning.h"
#include <errno.h>
#include <headroom/pool.h>
#include <math.h>
#include <stdlib.h>

struct timeline_step {
    double t_sec;
    struct hr_amount change;
    struct hr_amount used; /* from this moment to the next */
};

/* What is promised of a budget from now on, as a step function of time. It starts as {budget}. */
struct budget_timeline {
    struct hr_amount budget;
    struct timeline_step *moments;
    size_t count, capacity;
    bool is_summed;
};

#define CPU_EPSILON 1e-6

static double step_start_sec(const struct hr_demand *demand, size_t step) {
    return step == 0 ? 0 : demand->length_sec * (double)step / HR_DEMAND_STEPS;
}

/* `start_sec` is negative for a demand that began earlier. Each step counts for at least `least_bytes`. */
static int timeline_add(struct budget_timeline *timeline, const struct hr_demand *demand, double start_sec,
                        double least_bytes) {
    if (!ARRAY_RESERVE(timeline->moments, timeline->capacity, timeline->count + HR_DEMAND_STEPS + 1))
        return -ENOMEM;
    struct hr_amount before = {0};
    for (size_t step = 0; step <= HR_DEMAND_STEPS; step++) {
        double t_sec = fmax(start_sec + step_start_sec(demand, step), 0);
        struct hr_amount after = {0};
        if (step < HR_DEMAND_STEPS)
            after = (struct hr_amount){ceil(fmax(demand->bytes[step], least_bytes)), demand->cpus};
        if (isfinite(t_sec) && (after.bytes != before.bytes || after.cpus != before.cpus))
            timeline->moments[timeline->count++] =
                (struct timeline_step){t_sec, {after.bytes - before.bytes, after.cpus - before.cpus}};
        before = after;
    }
    timeline->is_summed = false;
    return 0;
}

static int by_time(const void *left, const void *right) {
    double a = ((const struct timeline_step *)left)->t_sec, b = ((const struct timeline_step *)right)->t_sec;
    return (a > b) - (a < b);
}

static void sum(struct budget_timeline *timeline) {
    if (timeline->is_summed || timeline->count == 0)
        return;
    struct timeline_step *moments = timeline->moments, *last = moments;
    qsort(moments, timeline->count, sizeof *moments, by_time);
    last->used = last->change;
    for (size_t i = 1; i < timeline->count; i++) {
        struct timeline_step next = moments[i];
        if (next.t_sec != last->t_sec) {
            last[1] = (struct timeline_step){next.t_sec, .used = last->used};
            last++;
        }
        last->change =
            (struct hr_amount){last->change.bytes + next.change.bytes, last->change.cpus + next.change.cpus};
        last->used =
            (struct hr_amount){last->used.bytes + next.change.bytes, last->used.cpus + next.change.cpus};
    }
    timeline->count = (size_t)(last - moments) + 1;
    timeline->is_summed = true;
}

static enum hr_wait_cause conflict_from(const struct budget_timeline *timeline, size_t first,
                                        const struct hr_demand *demand, double start_sec) {
    size_t step = 0;
    for (size_t i = first; i < timeline->count && timeline->moments[i].t_sec < start_sec + demand->length_sec;
         i++) {
        const struct timeline_step *moment = &timeline->moments[i];
        double end_sec = i + 1 < timeline->count ? moment[1].t_sec : INFINITY;
        if (end_sec <= start_sec)
            continue;
        while (step + 1 < HR_DEMAND_STEPS && start_sec + step_start_sec(demand, step + 1) <= moment->t_sec)
            step++;
        double bytes = demand->bytes[step];
        for (size_t s = step + 1; s < HR_DEMAND_STEPS && start_sec + step_start_sec(demand, s) < end_sec; s++)
            bytes = fmax(bytes, demand->bytes[s]);
        if (moment->used.bytes >= 1 && moment->used.bytes + bytes > timeline->budget.bytes)
            return HR_WAIT_MEMORY;
        if (moment->used.cpus > CPU_EPSILON &&
            moment->used.cpus + demand->cpus > timeline->budget.cpus + CPU_EPSILON)
            return HR_WAIT_CPUS;
    }
    return HR_WAIT_NONE;
}

/* Where nothing else is promised, anything fits: a job larger than the budget runs alone. */
static enum hr_wait_cause timeline_conflict(struct budget_timeline *timeline, const struct hr_demand *demand,
                                            double start_sec) {
    sum(timeline);
    return conflict_from(timeline, 0, demand, start_sec);
}

/* The first moment from which the demand fits; INFINITY if there is none. */
static double timeline_earliest(struct budget_timeline *timeline, const struct hr_demand *demand) {
    if (timeline_conflict(timeline, demand, 0) == HR_WAIT_NONE)
        return 0;
    for (size_t i = 0; i < timeline->count; i++)
        if (conflict_from(timeline, i, demand, timeline->moments[i].t_sec) == HR_WAIT_NONE)
            return timeline->moments[i].t_sec;
    return INFINITY;
}

struct hr_round {
    struct budget_timeline timeline;
    const struct hr_member *members;
    size_t count;
    double now;
    bool has_head, is_closed;
    double head_start_sec;
    double stalled_sec; /* 0 once a job has started in this round */
};

/* A job that has outlived its forecast, or has none, is taken to last as long again as it has so far. */
static int add_member(struct budget_timeline *timeline, const struct hr_member *member, double now) {
    struct hr_demand demand = member->demand;
    double start_sec = member->state == HR_MEMBER_RUNNING ? fmin(member->demand_at - now, 0) : 0;
    if (!isfinite(demand.length_sec) || start_sec + demand.length_sec <= 0) {
        struct hr_amount amount = {demand.bytes[HR_DEMAND_STEPS - 1], demand.cpus};
        demand = hr_demand_flat(amount, fmax(now - member->joined_at, 1));
        start_sec = 0;
    }
    if (member->idle_sec >= STALL_LONG_SEC)
        demand = hr_demand_flat((struct hr_amount){0}, demand.length_sec);
    else if (member->idle_sec >= STALL_SHORT_SEC / 2)
        demand.cpus = fmin(demand.cpus, WAITING_CORES);
    return timeline_add(timeline, &demand, start_sec, member->need_bytes + member->step_bytes);
}

static int add_members(struct budget_timeline *timeline, const struct hr_round *round, double joined_by) {
    for (const struct hr_member *member = round->members; member < round->members + round->count; member++)
        if (member->state != HR_MEMBER_WAITING && member->joined_at <= joined_by &&
            add_member(timeline, member, round->now) < 0)
            return -1;
    return 0;
}

struct hr_round *hr_round_create(struct hr_amount budget, const struct hr_member *members, size_t count,
                                 double now) {
    struct hr_round *round = malloc(sizeof *round);
    if (!round)
        return NULL;
    *round =
        (struct hr_round){{budget}, members, count, now, .stalled_sec = hr_pool_stalled_sec(members, count)};
    if (add_members(&round->timeline, round, INFINITY) == 0)
        return round;
    hr_round_destroy(round);
    return NULL;
}

void hr_round_destroy(struct hr_round *round) {
    if (round)
        free(round->timeline.moments);
    free(round);
}

static bool is_blocked_by_earlier_jobs(const struct hr_round *round, const struct hr_demand *demand,
                                       double since) {
    struct budget_timeline earlier = {round->timeline.budget};
    bool blocked = add_members(&earlier, round, since) == 0 && timeline_conflict(&earlier, demand, 0);
    free(earlier.moments);
    return blocked;
}

/* Forecasts are not bounds, so backfilling stops once the promised time has passed, unless the head is still
 * held up by jobs from before the promise. Those are finitely many, so it starts in the end. */
static void reserve(struct hr_round *round, const struct hr_demand *demand, struct hr_promise *promise) {
    double start_sec = timeline_earliest(&round->timeline, demand);
    if (!promise->is_made)
        *promise = (struct hr_promise){true, round->now, round->now + start_sec};
    round->has_head = true;
    round->head_start_sec = start_sec;
    round->is_closed = round->now >= promise->start_at || !isfinite(promise->start_at);
    if (round->is_closed && is_blocked_by_earlier_jobs(round, demand, promise->made_at))
        round->is_closed = false;
    if (!isfinite(start_sec) || timeline_add(&round->timeline, demand, start_sec, 0) < 0)
        round->is_closed = true;
}

static bool is_anyone_paused(const struct hr_round *round) {
    for (size_t i = 0; i < round->count; i++)
        if (round->members[i].state == HR_MEMBER_PAUSED || round->members[i].state == HR_MEMBER_ENDING)
            return true;
    return false;
}

static bool is_any_end_unknown(const struct hr_round *round) {
    for (size_t i = 0; i < round->count; i++)
        if (round->members[i].state != HR_MEMBER_WAITING && !isfinite(round->members[i].demand.length_sec))
            return true;
    return false;
}

static struct hr_wait offer_by_forecast(struct hr_round *round, const struct hr_demand *demand,
                                        struct hr_promise *promise) {
    enum hr_wait_cause cause = timeline_conflict(&round->timeline, demand, 0);
    if (round->has_head && (cause || round->is_closed))
        return (struct hr_wait){HR_WAIT_TURN, round->head_start_sec, is_any_end_unknown(round)};
    if (cause) {
        reserve(round, demand, promise);
        return (struct hr_wait){cause, round->head_start_sec, is_any_end_unknown(round)};
    }
    if (is_anyone_paused(round) || timeline_add(&round->timeline, demand, 0, 0) < 0)
        return (struct hr_wait){HR_WAIT_MEMORY, INFINITY};
    return (struct hr_wait){HR_WAIT_NONE};
}

static double free_bytes(const struct hr_round *round) {
    double bytes = round->timeline.budget.bytes;
    for (size_t i = 0; i < round->count; i++)
        bytes -= round->members[i].state == HR_MEMBER_WAITING ? 0 : round->members[i].need_bytes;
    return fmax(bytes, 0);
}

/* In a stall one job starts, whatever its turn and the CPUs. Paused jobs have the first claim on a full pool.
 */
struct hr_wait hr_round_offer(struct hr_round *round, const struct hr_demand *demand,
                              struct hr_promise *promise) {
    struct hr_wait wait = offer_by_forecast(round, demand, promise);
    if (wait.cause && round->stalled_sec >= STALL_SHORT_SEC) {
        bool fits = hr_demand_peak_bytes(demand) <= free_bytes(round);
        if (fits || (round->stalled_sec >= STALL_LONG_SEC && !is_anyone_paused(round) &&
                     demand->least_bytes <= free_bytes(round))) {
            wait = (struct hr_wait){HR_WAIT_NONE, .is_forced = !fits};
            round->has_head = round->is_closed = true;
        }
    }
    round->stalled_sec = wait.cause ? round->stalled_sec : 0;
    return wait;
}
