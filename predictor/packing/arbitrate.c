/* Pausing a job frees nothing: it only stops the job growing. So only growing borrowers are paused, and one
 * is ended only when waiting cannot help. */
#include "model/tuning.h"
#include "packing/banker.h"

#include <errno.h>
#include <headroom/pool.h>
#include <stdlib.h>

struct pool_room {
    double budget_bytes, limit_bytes, used_bytes;
    double free_bytes; /* of the budget, less the reserve */
};

struct claim {
    const struct hr_member *member;
    enum hr_member_state *next;
    size_t turn;        /* in the order in which the jobs can reach their peaks and end */
    double slack_bytes; /* what is spare when its turn comes */
};

static bool is_borrower(const struct hr_member *member) {
    return !member->is_fixed && member->need_bytes > member->request_bytes;
}

static double remaining_bytes(const struct hr_member *member) {
    return member->idle_sec < STALL_LONG_SEC ? fmax(member->peak_bytes - member->need_bytes, 0) : 0;
}

static int by_most_to_lose(const void *left, const void *right) {
    const struct hr_member *a = ((const struct claim *)left)->member,
                           *b = ((const struct claim *)right)->member;
    if (a->work_sec != b->work_sec)
        return a->work_sec > b->work_sec ? -1 : 1;
    return (a->id > b->id) - (a->id < b->id);
}

/* The banker's algorithm, on forecast peaks. `order` has room for a claim of each. */
static void order_turns(struct claim *claims, struct banker_claim *order, size_t count, double free_bytes) {
    qsort(claims, count, sizeof *claims, by_most_to_lose);
    for (size_t i = 0; i < count; i++)
        order[i] = (struct banker_claim){claims[i].member->need_bytes, remaining_bytes(claims[i].member), i};
    hr_banker_order(order, count);
    for (size_t turn = 0; turn < count; turn++) {
        claims[order[turn].index].turn = turn;
        claims[order[turn].index].slack_bytes = free_bytes - order[turn].needed_bytes;
    }
}

/* Growth is refused if it would take the room in which a job with an earlier turn could have ended. */
static bool borrow_safely(struct claim *claims, size_t count, size_t turn, double bytes) {
    for (size_t i = 0; i < count; i++)
        if (claims[i].turn < turn && remaining_bytes(claims[i].member) > 0 && claims[i].slack_bytes >= 0 &&
            claims[i].slack_bytes < bytes)
            return false;
    for (size_t i = 0; i < count; i++)
        claims[i].slack_bytes -= claims[i].turn < turn ? bytes : 0;
    return true;
}

/* What a job may fill once the others have stood still for so long. */
static bool has_room_after(const struct pool_room *room, double stalled_sec) {
    double usable_bytes = (1 - RESERVE_SHARE) * room->limit_bytes;
    return room->used_bytes <
           fmin(usable_bytes, stalled_sec >= STALL_LONG_SEC ? INFINITY : room->budget_bytes);
}

/* A job whose pause has stalled the others would stall them again, so no forecast pauses it any more. */
static bool stalls_others(const struct hr_member *member, const struct pool_room *room) {
    return member->stall_sec >= STALL_SHORT_SEC && has_room_after(room, member->stall_sec);
}

static void pause_borrowers(struct claim *claims, size_t count, const struct pool_room *room) {
    double free_bytes = room->free_bytes;
    for (size_t i = 0; i < count; i++)
        free_bytes -= is_borrower(claims[i].member) ? 0 : claims[i].member->want_bytes;
    for (struct claim *claim = claims; claim < claims + count; claim++) {
        const struct hr_member *member = claim->member;
        if (!is_borrower(member) || member->step_bytes == 0)
            continue;
        double step =
            member->step_bytes + (member->state == HR_MEMBER_RUNNING ? 0 : RESUME_SHARE * room->budget_bytes);
        step = member->paused_sec >= STALL_LONG_SEC ? 0 : step;
        bool has_room = step <= free_bytes;
        bool is_safe =
            has_room && (member->paused_sec >= LONGEST_PAUSE_SEC ||
                         borrow_safely(claims, count, claim->turn, fmax(step, member->step_bytes)));
        if (!is_safe && !stalls_others(member, room))
            *claim->next = HR_MEMBER_PAUSED;
        if (!has_room || *claim->next == HR_MEMBER_RUNNING)
            free_bytes -= member->want_bytes;
    }
}

/* For how long the jobs that are to run have stood still; INFINITY if there are none. */
static double find_stalled_sec(const struct claim *claims, size_t count) {
    bool has_own = false;
    for (size_t i = 0; i < count; i++)
        has_own |= *claims[i].next == HR_MEMBER_RUNNING && !claims[i].member->is_fixed;
    double least_sec = INFINITY;
    for (size_t i = 0; i < count; i++)
        if (*claims[i].next == HR_MEMBER_RUNNING && !(has_own && claims[i].member->is_fixed))
            least_sec = fmin(least_sec, claims[i].member->idle_sec);
    return least_sec;
}

/* The paused job with the best chance of ending. */
static struct claim *find_first_paused(struct claim *claims, size_t count) {
    struct claim *first = NULL;
    for (struct claim *claim = claims; claim < claims + count; claim++)
        if (*claim->next == HR_MEMBER_PAUSED && (!first || claim->turn < first->turn))
            first = claim;
    return first;
}

/* If no running job will make room, one paused job goes on. Returns false if none can and waiting is no use.
 */
static bool end_stall(struct claim *claims, size_t count, const struct pool_room *room) {
    struct claim *first = find_first_paused(claims, count);
    double stalled_sec = find_stalled_sec(claims, count);
    if (!first || stalled_sec < STALL_SHORT_SEC)
        return true;
    double waited_sec = isinf(stalled_sec) ? 0 : fmin(stalled_sec, first->member->paused_sec);
    if (has_room_after(room, waited_sec))
        *first->next = HR_MEMBER_RUNNING;
    return *first->next == HR_MEMBER_RUNNING || (isfinite(stalled_sec) && waited_sec < STALL_LONG_SEC);
}

/* A job that went past the budget to end a stall is no reason to end one. */
static bool is_overfilled(const struct claim *claims, size_t count, const struct pool_room *room) {
    for (size_t i = 0; i < count; i++)
        if (claims[i].member->stall_sec >= STALL_LONG_SEC && has_room_after(room, INFINITY))
            return false;
    return room->used_bytes > (1 + OVERSHOOT_SHARE) * room->budget_bytes;
}

static bool is_any_growing_within_request(const struct claim *claims, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!is_borrower(claims[i].member) && claims[i].member->step_bytes > 0)
            return true;
    return false;
}

/* The borrower that loses least, among those large enough to matter. Two that each took themselves for the
 * victim both see the other ending, and the lower id stays the victim. */
static struct claim *find_victim(struct claim *claims, size_t count) {
    struct claim *victim = NULL, *ending = NULL;
    double largest = 0;
    for (size_t i = 0; i < count; i++)
        largest = fmax(largest, is_borrower(claims[i].member) ? claims[i].member->need_bytes : 0);
    for (struct claim *claim = claims; claim < claims + count; claim++) {
        const struct hr_member *member = claim->member;
        if (member->state == HR_MEMBER_ENDING && is_borrower(member) &&
            (!ending || member->id < ending->member->id))
            ending = claim;
        if (is_borrower(member) && member->need_bytes >= largest / 8)
            victim = claim;
    }
    return ending ? ending : victim;
}

static void decide_states(struct claim *claims, size_t count, const struct pool_room *room) {
    pause_borrowers(claims, count, room);
    bool must_end = !end_stall(claims, count, room) || is_overfilled(claims, count, room) ||
                    (!has_room_after(room, 0) && is_any_growing_within_request(claims, count));
    struct claim *victim = must_end ? find_victim(claims, count) : NULL;
    if (victim)
        *victim->next = HR_MEMBER_ENDING;
}

int hr_pool_arbitrate_within(double budget_bytes, double limit_bytes, const struct hr_member *members,
                             size_t count, enum hr_member_state *next) {
    size_t claim_count = 0;
    double used_bytes = 0;
    for (size_t i = 0; i < count; i++) {
        next[i] = members[i].state == HR_MEMBER_WAITING ? HR_MEMBER_WAITING : HR_MEMBER_RUNNING;
        claim_count += next[i] == HR_MEMBER_RUNNING;
        used_bytes += next[i] == HR_MEMBER_RUNNING ? members[i].need_bytes : 0;
    }
    if (claim_count < 2 || used_bytes < ROOMY_SHARE * budget_bytes)
        return 0;
    struct claim *claims = calloc(claim_count, sizeof *claims + sizeof(struct banker_claim)), *claim = claims;
    if (!claims)
        return -ENOMEM;
    for (size_t i = 0; i < count; i++)
        if (next[i] == HR_MEMBER_RUNNING)
            *claim++ = (struct claim){&members[i], &next[i]};
    double free_bytes = (1 - RESERVE_SHARE) * budget_bytes - used_bytes;
    order_turns(claims, (struct banker_claim *)claim, claim_count, free_bytes);
    decide_states(claims, claim_count,
                  &(struct pool_room){budget_bytes, limit_bytes, used_bytes, free_bytes});
    free(claims);
    return 0;
}
