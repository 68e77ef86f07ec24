/* EASY backfilling, with forecast curves in place of fixed requests. */
#include "model/tuning.h"
#include "packing/timeline.h"

#include <stdlib.h>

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
    return hr_timeline_add(timeline, &demand, start_sec, member->need_bytes + member->step_bytes);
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
        hr_timeline_release(&round->timeline);
    free(round);
}

static bool is_blocked_by_earlier_jobs(const struct hr_round *round, const struct hr_demand *demand,
                                       double since) {
    struct budget_timeline earlier = {round->timeline.budget};
    bool blocked = add_members(&earlier, round, since) == 0 && hr_timeline_conflict(&earlier, demand, 0);
    hr_timeline_release(&earlier);
    return blocked;
}

/* Forecasts are not bounds, so backfilling stops once the promised time has passed, unless the head is still
 * held up by jobs from before the promise. Those are finitely many, so it starts in the end. */
static void reserve(struct hr_round *round, const struct hr_demand *demand, struct hr_promise *promise) {
    double start_sec = hr_timeline_earliest(&round->timeline, demand);
    if (!promise->is_made)
        *promise = (struct hr_promise){true, round->now, round->now + start_sec};
    round->has_head = true;
    round->head_start_sec = start_sec;
    round->is_closed = round->now >= promise->start_at || !isfinite(promise->start_at);
    if (round->is_closed && is_blocked_by_earlier_jobs(round, demand, promise->made_at))
        round->is_closed = false;
    if (!isfinite(start_sec) || hr_timeline_add(&round->timeline, demand, start_sec, 0) < 0)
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
    enum hr_wait_cause cause = hr_timeline_conflict(&round->timeline, demand, 0);
    if (round->has_head && (cause || round->is_closed))
        return (struct hr_wait){HR_WAIT_TURN, round->head_start_sec, is_any_end_unknown(round)};
    if (cause) {
        reserve(round, demand, promise);
        return (struct hr_wait){cause, round->head_start_sec, is_any_end_unknown(round)};
    }
    if (is_anyone_paused(round) || hr_timeline_add(&round->timeline, demand, 0, 0) < 0)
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
struct hr_wait hr_round_offer_needing(struct hr_round *round, const struct hr_demand *demand,
                                      double least_bytes, struct hr_promise *promise) {
    struct hr_wait wait = offer_by_forecast(round, demand, promise);
    if (wait.cause && round->stalled_sec >= STALL_SHORT_SEC) {
        bool fits = hr_demand_peak_bytes(demand) <= free_bytes(round);
        if (fits || (round->stalled_sec >= STALL_LONG_SEC && !is_anyone_paused(round) &&
                     least_bytes <= free_bytes(round))) {
            wait = (struct hr_wait){HR_WAIT_NONE, .is_forced = !fits};
            round->has_head = round->is_closed = true;
        }
    }
    round->stalled_sec = wait.cause ? round->stalled_sec : 0;
    return wait;
}

struct hr_wait hr_round_offer(struct hr_round *round, const struct hr_demand *demand,
                              struct hr_promise *promise) {
    return hr_round_offer_needing(round, demand, 0, promise);
}
