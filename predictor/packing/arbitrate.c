/* Pausing a job frees nothing: it only stops the job growing. So only growing borrowers are paused, and one
 * is ended only when waiting cannot help. */
#include "stall.h"

#include <errno.h>
#include <headroom/pool.h>
#include <math.h>
#include <stdlib.h>

#define RESERVE_SHARE 0.03 /* for what grows between samples, where the budget is also a kernel limit */
#define ROOMY_SHARE 0.5    /* below this much in use, no forecast is a reason to pause */
#define OVERSHOOT_SHARE 0.1
#define RESUME_SHARE 0.01 /* more room is needed to resume than to run, so that a job does not flap */
/* A job that spins while it waits looks busy. So a long pause ends once there is room, first the room that is
 * kept for growth between samples, and at last the room that is kept for other jobs' forecast peaks. */
#define LONG_PAUSE_SEC STALL_LONG_SEC
#define LONGEST_PAUSE_SEC 300.0

struct room {
    double budget_bytes, limit_bytes, used_bytes;
    double free_bytes; /* of the budget, less the reserve */
};

struct seat {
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
    const struct hr_member *a = ((const struct seat *)left)->member,
                           *b = ((const struct seat *)right)->member;
    if (a->work_sec != b->work_sec)
        return a->work_sec > b->work_sec ? -1 : 1;
    return (a->id > b->id) - (a->id < b->id);
}

static int by_nearest_to_peak(const void *left, const void *right) {
    double a = remaining_bytes(((const struct seat *)left)->member);
    double b = remaining_bytes(((const struct seat *)right)->member);
    return a != b ? (a > b) - (a < b) : by_most_to_lose(left, right);
}

/* The banker's algorithm, on forecast peaks. */
static void order_turns(struct seat *seats, size_t count, double free_bytes) {
    qsort(seats, count, sizeof *seats, by_nearest_to_peak);
    for (size_t i = 0; i < count; i++) {
        seats[i].turn = i;
        seats[i].slack_bytes = free_bytes - remaining_bytes(seats[i].member);
        free_bytes += seats[i].member->need_bytes;
    }
    qsort(seats, count, sizeof *seats, by_most_to_lose);
}

/* Growth is refused if it would take the room in which a job with an earlier turn could have ended. */
static bool borrow_safely(struct seat *seats, size_t count, size_t turn, double bytes) {
    for (size_t i = 0; i < count; i++)
        if (seats[i].turn < turn && remaining_bytes(seats[i].member) > 0 && seats[i].slack_bytes >= 0 &&
            seats[i].slack_bytes < bytes)
            return false;
    for (size_t i = 0; i < count; i++)
        seats[i].slack_bytes -= seats[i].turn < turn ? bytes : 0;
    return true;
}

/* What a job may fill once the others have stood still for so long. */
static bool has_room_after(const struct room *room, double stalled_sec) {
    double usable_bytes = (1 - RESERVE_SHARE) * room->limit_bytes;
    return room->used_bytes <
           fmin(usable_bytes, stalled_sec >= STALL_LONG_SEC ? INFINITY : room->budget_bytes);
}

/* A job whose pause has stalled the others would stall them again, so no forecast pauses it any more. */
static bool is_awaited(const struct hr_member *member, const struct room *room) {
    return member->stall_sec >= STALL_SHORT_SEC && has_room_after(room, member->stall_sec);
}

static void pause_borrowers(struct seat *seats, size_t count, const struct room *room) {
    double free_bytes = room->free_bytes;
    for (size_t i = 0; i < count; i++)
        free_bytes -= is_borrower(seats[i].member) ? 0 : seats[i].member->want_bytes;
    for (struct seat *seat = seats; seat < seats + count; seat++) {
        const struct hr_member *member = seat->member;
        if (!is_borrower(member) || member->step_bytes == 0)
            continue;
        double step =
            member->step_bytes + (member->state == HR_MEMBER_RUNNING ? 0 : RESUME_SHARE * room->budget_bytes);
        step = member->paused_sec >= LONG_PAUSE_SEC ? 0 : step;
        bool has_room = step <= free_bytes;
        bool is_safe = has_room && (member->paused_sec >= LONGEST_PAUSE_SEC ||
                                    borrow_safely(seats, count, seat->turn, fmax(step, member->step_bytes)));
        if (!is_safe && !is_awaited(member, room))
            *seat->next = HR_MEMBER_PAUSED;
        if (!has_room || *seat->next == HR_MEMBER_RUNNING)
            free_bytes -= member->want_bytes;
    }
}

/* For how long the jobs that are to run have stood still; INFINITY if there are none. */
static double find_stalled_sec(const struct seat *seats, size_t count) {
    bool has_own = false;
    for (size_t i = 0; i < count; i++)
        has_own |= *seats[i].next == HR_MEMBER_RUNNING && !seats[i].member->is_fixed;
    double least_sec = INFINITY;
    for (size_t i = 0; i < count; i++)
        if (*seats[i].next == HR_MEMBER_RUNNING && !(has_own && seats[i].member->is_fixed))
            least_sec = fmin(least_sec, seats[i].member->idle_sec);
    return least_sec;
}

/* The paused job with the best chance of ending. */
static struct seat *find_leader(struct seat *seats, size_t count) {
    struct seat *leader = NULL;
    for (struct seat *seat = seats; seat < seats + count; seat++)
        if (*seat->next == HR_MEMBER_PAUSED && (!leader || seat->turn < leader->turn))
            leader = seat;
    return leader;
}

/* If no running job will make room, one paused job goes on. Returns false if none can and waiting is no use.
 */
static bool end_stall(struct seat *seats, size_t count, const struct room *room) {
    struct seat *leader = find_leader(seats, count);
    double stalled_sec = find_stalled_sec(seats, count);
    if (!leader || stalled_sec < STALL_SHORT_SEC)
        return true;
    double waited_sec = isinf(stalled_sec) ? 0 : fmin(stalled_sec, leader->member->paused_sec);
    if (has_room_after(room, waited_sec))
        *leader->next = HR_MEMBER_RUNNING;
    return *leader->next == HR_MEMBER_RUNNING || (isfinite(stalled_sec) && waited_sec < STALL_LONG_SEC);
}

/* A job that went past the budget to end a stall is no reason to end one. */
static bool is_overfilled(const struct seat *seats, size_t count, const struct room *room) {
    for (size_t i = 0; i < count; i++)
        if (seats[i].member->stall_sec >= STALL_LONG_SEC && has_room_after(room, INFINITY))
            return false;
    return room->used_bytes > (1 + OVERSHOOT_SHARE) * room->budget_bytes;
}

static bool is_lender_growing(const struct seat *seats, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!is_borrower(seats[i].member) && seats[i].member->step_bytes > 0)
            return true;
    return false;
}

/* The borrower that loses least, among those large enough to matter. Two that each took themselves for the
 * victim both see the other ending, and the lower id stays the victim. */
static struct seat *find_victim(struct seat *seats, size_t count) {
    struct seat *victim = NULL, *volunteer = NULL;
    double largest = 0;
    for (size_t i = 0; i < count; i++)
        largest = fmax(largest, is_borrower(seats[i].member) ? seats[i].member->need_bytes : 0);
    for (struct seat *seat = seats; seat < seats + count; seat++) {
        const struct hr_member *member = seat->member;
        if (member->state == HR_MEMBER_ENDING && is_borrower(member) &&
            (!volunteer || member->id < volunteer->member->id))
            volunteer = seat;
        if (is_borrower(member) && member->need_bytes >= largest / 8)
            victim = seat;
    }
    return volunteer ? volunteer : victim;
}

static void settle(struct seat *seats, size_t count, const struct room *room) {
    order_turns(seats, count, room->free_bytes);
    pause_borrowers(seats, count, room);
    bool must_end = !end_stall(seats, count, room) || is_overfilled(seats, count, room) ||
                    (!has_room_after(room, 0) && is_lender_growing(seats, count));
    struct seat *victim = must_end ? find_victim(seats, count) : NULL;
    if (victim)
        *victim->next = HR_MEMBER_ENDING;
}

int hr_pool_arbitrate_within(double budget_bytes, double limit_bytes, const struct hr_member *members,
                             size_t count, enum hr_member_state *next) {
    size_t seated = 0;
    double used_bytes = 0;
    for (size_t i = 0; i < count; i++) {
        next[i] = members[i].state == HR_MEMBER_WAITING ? HR_MEMBER_WAITING : HR_MEMBER_RUNNING;
        seated += next[i] == HR_MEMBER_RUNNING;
        used_bytes += next[i] == HR_MEMBER_RUNNING ? members[i].need_bytes : 0;
    }
    if (seated < 2 || used_bytes < ROOMY_SHARE * budget_bytes)
        return 0;
    struct seat *seats = calloc(seated, sizeof *seats), *seat = seats;
    if (!seats)
        return -ENOMEM;
    for (size_t i = 0; i < count; i++)
        if (next[i] == HR_MEMBER_RUNNING)
            *seat++ = (struct seat){&members[i], &next[i]};
    double free_bytes = (1 - RESERVE_SHARE) * budget_bytes - used_bytes;
    settle(seats, seated, &(struct room){budget_bytes, limit_bytes, used_bytes, free_bytes});
    free(seats);
    return 0;
}

int hr_pool_arbitrate(double budget_bytes, const struct hr_member *members, size_t count,
                      enum hr_member_state *next) {
    return hr_pool_arbitrate_within(budget_bytes, budget_bytes, members, count, next);
}
