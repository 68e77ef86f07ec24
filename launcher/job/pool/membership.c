/* One job's place in the pool. It only gives answers: the supervisor does the waiting, pausing and ending. If
 * the pool fails once it is open, the answer is to run. */
#include "job/pool/pool.h"

#include "os/array.h"
#include "os/cleanup.h"
#include "os/clock.h"
#include "text/units.h"
#include <math.h>

#define FASTEST_BYTES_PER_SEC (2.0 * GIB) /* of one process that touches fresh pages */
#define SHORTEST_GAP_SEC 0.01
#define TIGHT_GAP_SEC 0.002 /* for a job that is let into the last of the room */
#define WATCHED_GAP_SEC 0.5 /* while others wait to see whether this job makes progress */
#define CALM_GAP_SEC 1.0
#define LONGEST_GAP_SEC 10.0
#define USABLE_SHARE 0.97
#define GRACE_SEC 5.0          /* for a supervisor that is late on a busy machine */
#define SURVEY_SEC_EACH 0.0005 /* a hundred times what it costs to read one entry */

static int publish(struct membership *membership, enum hr_member_state state) {
    membership->member.state = state;
    return pool_publish(membership->pool, &membership->member, LONGEST_GAP_SEC + GRACE_SEC);
}

static int survey(struct membership *membership, bool thorough, struct pool_view *view) {
    int result = pool_survey(membership->pool, thorough, view);
    membership->used_bytes = membership->surveyed_bytes = membership->member.need_bytes;
    membership->others = membership->others_bytes = 0;
    membership->is_anyone_blocked = false;
    membership->stalled_sec = result == 0 ? hr_pool_stalled_sec(view->members, view->count) : 0;
    for (size_t i = 0; result == 0 && i < view->count; i++) {
        const struct hr_member *other = &view->members[i];
        membership->used_bytes += other->need_bytes;
        membership->others += other->state != HR_MEMBER_WAITING;
        membership->others_bytes +=
            other->need_bytes + (other->state == HR_MEMBER_RUNNING) * other->want_bytes;
        membership->is_anyone_blocked |= other->state != HR_MEMBER_RUNNING;
    }
    return result;
}

void membership_look(struct membership *membership) {
    survey(membership, false, &(struct pool_view){0});
}

double membership_room_bytes(const struct membership *membership) {
    if (membership->others == 0)
        return INFINITY;
    return fmax(USABLE_SHARE * membership->budget.limit_bytes - membership->others_bytes,
                membership->member.request_bytes);
}

static int by_arrival(const void *left, const void *right) {
    const struct hr_member *a = left, *b = right;
    return a->joined_at != b->joined_at ? ORDER(a->joined_at, b->joined_at) : ORDER(a->id, b->id);
}

/* Works out whether this job may start. With `in_turn`, the jobs that have waited longer get room first. */
static struct hr_wait try_to_start(struct membership *membership, bool in_turn) {
    struct pool_view view;
    struct hr_wait wait = {HR_WAIT_NONE};
    if (survey(membership, true, &view) < 0)
        return wait;
    qsort(view.members, view.count, sizeof *view.members, by_arrival);
    struct hr_round *round =
        hr_round_create(membership->budget.amount, view.members, view.count, clock_monotonic_sec());
    for (struct hr_member *other = view.members; round && in_turn && other < view.members + view.count;
         other++)
        if (other->state == HR_MEMBER_WAITING && by_arrival(other, &membership->member) < 0)
            hr_round_offer(round, &other->demand, &other->promise);
    if (round)
        wait = hr_round_offer(round, &membership->member.demand, &membership->member.promise);
    hr_round_destroy(round);
    return wait;
}

static void explain_wait(const struct membership *membership, struct hr_wait wait,
                         struct pool_answer *answer) {
    const struct hr_demand *demand = &membership->member.demand;
    struct hr_amount budget = membership->budget.amount;
    if (wait.cause == HR_WAIT_MEMORY)
        TEXT_ADD(answer->reason, "waiting for %s of memory in a pool of %s, with %s in use",
                 size_format(hr_demand_peak_bytes(demand)).text, size_format(budget.bytes).text,
                 size_format(membership->used_bytes).text);
    else if (wait.cause == HR_WAIT_CPUS)
        TEXT_ADD(answer->reason, "waiting for %g of the pool's %g CPUs", demand->cpus, budget.cpus);
    else
        TEXT_ADD(answer->reason, "waiting for a job that came earlier to start");
    if (isfinite(wait.start_sec) && !wait.is_guess)
        TEXT_ADD(answer->reason, ": %s %s", wait.cause == HR_WAIT_TURN ? "at least" : "about",
                 duration_format(wait.start_sec).text);
    else
        TEXT_ADD(answer->reason, ": there is no forecast of how long");
}

static bool can_never_fit(struct hr_amount request, struct hr_amount budget, struct pool_answer *answer) {
    if (request.bytes > budget.bytes)
        TEXT_ADD(answer->reason, "the job asks for %s, but the whole pool is %s",
                 size_format(request.bytes).text, size_format(budget.bytes).text);
    else if (request.cpus > budget.cpus)
        TEXT_ADD(answer->reason, "the job asks for %g CPUs, but the whole pool has %g", request.cpus,
                 budget.cpus);
    return answer->reason[0] != '\0';
}

/* A job first publishes that it runs, and then looks again. So if two jobs take the same room, at least one
 * sees the other. */
static struct hr_wait claim_room(struct membership *membership) {
    struct hr_wait wait = {HR_WAIT_NONE};
    double arrived_at = membership->member.joined_at;
    if (publish(membership, HR_MEMBER_WAITING) < 0 || (wait = try_to_start(membership, true)).cause)
        return wait;
    membership->member.joined_at = membership->member.demand_at = clock_monotonic_sec();
    if (publish(membership, HR_MEMBER_RUNNING) == 0 && (wait = try_to_start(membership, false)).cause) {
        membership->member.joined_at = arrived_at;
        publish(membership, HR_MEMBER_WAITING);
    }
    return wait;
}

struct pool_answer membership_admit(struct membership *membership, struct hr_tracker *tracker,
                                    double request_cpus) {
    struct hr_member *member = &membership->member;
    struct pool_answer answer = {HR_MEMBER_ENDING};
    struct hr_forecast forecast;
    if (can_never_fit((struct hr_amount){member->request_bytes, request_cpus}, membership->budget.amount,
                      &answer))
        return answer;
    hr_tracker_forecast(tracker, &forecast);
    member->demand = hr_demand_forecast(tracker, &forecast, membership->budget.amount.bytes);
    struct hr_wait wait = claim_room(membership);
    double waited_sec = clock_monotonic_sec() - member->joined_at,
           jitter = 1 + (double)(member->id % 64) / 128;
    answer = (struct pool_answer){wait.cause ? HR_MEMBER_WAITING : HR_MEMBER_RUNNING,
                                  jitter * fmin(0.05 + waited_sec / 50, 2)};
    if (wait.cause != membership->cause && wait.cause)
        explain_wait(membership, wait, &answer);
    else if (wait.cause != membership->cause && wait.is_forced)
        TEXT_ADD(answer.reason,
                 "started without room in the pool: the jobs that hold it have made no progress for %s, and "
                 "may be waiting for this one",
                 duration_format(membership->stalled_sec).text);
    membership->cause = wait.cause;
    /* The pool never had room for its request, so it must not take memory back from the others. */
    if (wait.is_forced)
        member->request_bytes = 0;
    return answer;
}

static enum hr_member_state arbitrate(struct membership *membership, bool thorough) {
    struct pool_view view;
    if (survey(membership, thorough, &view) < 0)
        return HR_MEMBER_RUNNING;
    view.members[view.count] = membership->member;
    AUTO_FREE enum hr_member_state *next = calloc(view.count + 1, sizeof *next);
    if (!next || hr_pool_arbitrate_within(membership->budget.amount.bytes, membership->budget.limit_bytes,
                                          view.members, view.count + 1, next) < 0)
        return HR_MEMBER_RUNNING;
    return next[view.count];
}

/* A job that is to be ended first publishes that, and then looks again, so that two jobs are never ended for
 * the same shortfall. */
static void decide(struct membership *membership) {
    enum hr_member_state before = membership->member.state,
                         state = arbitrate(membership, before != HR_MEMBER_RUNNING);
    if (state != HR_MEMBER_RUNNING && state != before) {
        if (state == HR_MEMBER_ENDING)
            publish(membership, state);
        state = arbitrate(membership, true);
        if (state == HR_MEMBER_ENDING && membership->member.state != state)
            state = HR_MEMBER_PAUSED;
    }
    if (before == HR_MEMBER_PAUSED && state == HR_MEMBER_RUNNING)
        hr_member_count_pause(&membership->member, 0, membership->stalled_sec);
    if (state != membership->member.state)
        publish(membership, state);
}

/* The next survey comes before the free room can be used up. While nothing changes, the gaps grow. */
static double next_gap_sec(const struct membership *membership, double now) {
    double least_sec = fmax(membership->others * SURVEY_SEC_EACH, SHORTEST_GAP_SEC);
    if (membership->member.state == HR_MEMBER_PAUSED)
        return fmax(fmin((now - membership->changed_at) / 50, CALM_GAP_SEC), least_sec);
    double calm_sec = membership->others ? fmin(membership->member.steady_sec / 50, CALM_GAP_SEC)
                                         : (now - membership->member.joined_at) / 4;
    double filling_sec = (membership->budget.amount.bytes - membership->used_bytes) / FASTEST_BYTES_PER_SEC;
    if (membership->member.paused_sec > 0 && membership->member.step_bytes > 0 && filling_sec > 0)
        return fmin(fmax(filling_sec / 2, TIGHT_GAP_SEC), WATCHED_GAP_SEC);
    return fmin(fmax(filling_sec / 2, fmax(calm_sec, least_sec)),
                membership->is_anyone_blocked ? fmax(WATCHED_GAP_SEC, least_sec) : LONGEST_GAP_SEC);
}

static void explain_action(const struct membership *membership, struct pool_answer *answer) {
    static const char *const forms[] = {
        [HR_MEMBER_RUNNING] = "the pool has room again: %s of its %s are in use, %s by this job",
        [HR_MEMBER_PAUSED] =
            "the pool is short of memory: %s of its %s are in use, %s by this job, which is growing "
            "past its --memory and has done the least work",
        [HR_MEMBER_ENDING] =
            "the pool ran out of memory and waiting could not help: %s of its %s were in use, %s by "
            "this job. Of the jobs that were past their --memory, it had done the least work",
    };
    const char *form = answer->state == HR_MEMBER_RUNNING && membership->stalled_sec >= 1
                           ? "resumed, since the other jobs may be waiting for it: %s of the pool's %s are "
                             "in use, %s by this job"
                           : forms[answer->state];
    snprintf(answer->reason, sizeof answer->reason, form, size_format(membership->used_bytes).text,
             size_format(membership->budget.amount.bytes).text,
             size_format(membership->member.need_bytes).text);
}

struct pool_answer membership_update(struct membership *membership, struct hr_tracker *tracker,
                                     const struct hr_sample *sample, const struct hr_forecast *forecast,
                                     const struct hr_grant *grant) {
    struct hr_member *member = &membership->member;
    if (member->state == HR_MEMBER_WAITING)
        member->state = HR_MEMBER_RUNNING;
    enum hr_member_state before = member->state;
    double now = clock_monotonic_sec();
    if (before == HR_MEMBER_PAUSED) {
        member->need_bytes = (double)sample->need_bytes;
        hr_member_count_pause(member, now - membership->updated_at, 0);
    } else {
        hr_member_observe(member, sample, forecast, grant);
    }
    membership->updated_at = now;
    hr_member_foresee(member, tracker, forecast, membership->budget.amount.bytes, now);
    bool is_due = now >= membership->survey_at - SHORTEST_GAP_SEC / 2 ||
                  member->need_bytes - membership->surveyed_bytes >
                      fmax(membership->budget.amount.bytes - membership->used_bytes, 0) / 8;
    if (publish(membership, before) < 0) {
        member->state = HR_MEMBER_RUNNING;
    } else if (is_due && before != HR_MEMBER_ENDING) {
        decide(membership);
        membership->changed_at = member->state == before ? membership->changed_at : now;
        membership->survey_at = now + next_gap_sec(membership, now);
    }
    struct pool_answer answer = {member->state,
                                 membership->survey_at > now ? membership->survey_at - now : 1};
    if (member->state != before)
        explain_action(membership, &answer);
    return answer;
}
