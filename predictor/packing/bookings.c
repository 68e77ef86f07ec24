/* A node's decisions. The program that runs as root on a node is built from this file and banker.c too, so
 * neither may call on the rest of the library. */
#include "packing/banker.h"
#include <headroom/booking.h>
#include <sys/param.h>

/* A top-up is half of the grant so far. Where that is not safe, it may be as little as this share. */
enum { LEAST_STEP_DIVISOR = 16 };

/* The loan is found to within a 256th of the free memory. */
enum { LOAN_HALVINGS = 8 };

/* One round of decisions. */
struct node_round {
    struct hr_node *node;
    struct hr_booking *bookings;
    size_t count;
    uint64_t safe_bytes;   /* what the banker's test may count on */
    uint64_t backed_bytes; /* what the scheduler has set aside for these jobs */
    uint64_t booked_bytes, granted_bytes;
    uint64_t asked_bytes; /* what is safe to give, but not yet set aside */
    uint64_t held_bytes;  /* the most that one held job lacks */
    /* An earlier job is held or cannot begin, so that later ones queue behind it. */
    bool has_waiter, has_spanning_waiter;
};

static uint64_t less(uint64_t bytes, uint64_t taken_bytes) {
    return bytes - MIN(bytes, taken_bytes);
}

static bool is_booked(const struct hr_booking *job) {
    return job->booked_bytes < job->owner_bytes;
}

/* A booked job of several nodes may be held on another node, so no job here counts on its ending. Jobs of one
 * node then wait only for each other, and once they have ended all the rest fit at once. */
static uint64_t least_with_loan(const struct hr_booking *bookings, size_t count, uint64_t loan_bytes) {
    struct banker_claim claims[HR_MAX_NODE_JOBS];
    uint64_t held_bytes = 0, spanning_bytes = 0;
    size_t claim_count = 0;
    for (const struct hr_booking *job = bookings; job < bookings + MIN(count, HR_MAX_NODE_JOBS); job++) {
        uint64_t bytes = job->granted_bytes + MIN(loan_bytes, less(job->owner_bytes, job->granted_bytes));
        if (job->granted_bytes == 0)
            continue;
        held_bytes += bytes;
        if (job->spans_nodes && is_booked(job))
            spanning_bytes += job->owner_bytes;
        else
            claims[claim_count++] =
                (struct banker_claim){(double)bytes, (double)less(job->owner_bytes, bytes)};
    }
    held_bytes += (uint64_t)hr_banker_order(claims, claim_count);
    return MAX(held_bytes, spanning_bytes);
}

uint64_t hr_bookings_least_bytes(const struct hr_booking *bookings, size_t count) {
    return least_with_loan(bookings, count, 0);
}

static uint64_t least_after(const struct node_round *round, struct hr_booking *job, uint64_t more_bytes) {
    job->granted_bytes += more_bytes;
    uint64_t bytes = hr_bookings_least_bytes(round->bookings, round->count);
    job->granted_bytes -= more_bytes;
    return bytes;
}

static void grant(struct node_round *round, struct hr_booking *job, uint64_t more_bytes) {
    job->granted_bytes += more_bytes;
    job->wants_more = job->is_held = false;
    round->granted_bytes += more_bytes;
}

/* A job whose step is not all set aside takes what is, so that a node with other jobs on it still goes on. */
static void top_up(struct node_round *round, struct hr_booking *job) {
    uint64_t lacking_bytes = job->owner_bytes - job->granted_bytes;
    uint64_t least_bytes = MIN(job->granted_bytes / LEAST_STEP_DIVISOR + 1, lacking_bytes);
    uint64_t step_bytes = MIN(job->granted_bytes / 2 + 1, lacking_bytes);
    uint64_t ready_bytes = less(round->backed_bytes, round->granted_bytes);
    while (step_bytes >= least_bytes && least_after(round, job, step_bytes) > round->safe_bytes)
        step_bytes /= 2;
    if (step_bytes >= least_bytes && ready_bytes >= least_bytes)
        grant(round, job, MIN(step_bytes, ready_bytes));
    else if (step_bytes >= least_bytes)
        round->asked_bytes += step_bytes;
    else if (job->is_held)
        round->held_bytes = MAX(round->held_bytes, lacking_bytes);
    round->has_waiter |= job->is_held;
}

/* A job with its owner's whole request will end and give that back, so it needs no test but that it fits. A
 * job of several nodes queues only behind another such, so that they begin in the same order on every node.
 */
static void admit(struct node_round *round, struct hr_booking *job) {
    struct hr_node *node = round->node;
    uint64_t least_bytes = is_booked(job) ? least_after(round, job, job->booked_bytes) : 0;
    if (is_booked(job) && (job->spans_nodes ? round->has_spanning_waiter : round->has_waiter))
        return;
    if (least_bytes > node->bytes)
        node->reserve_bytes =
            MAX(node->reserve_bytes, least_bytes - round->granted_bytes - job->booked_bytes);
    else if (round->granted_bytes + job->booked_bytes <= round->backed_bytes)
        grant(round, job, job->booked_bytes);
    else
        round->asked_bytes += job->booked_bytes;
    round->has_waiter |= job->granted_bytes == 0;
    round->has_spanning_waiter |= job->granted_bytes == 0 && job->spans_nodes && is_booked(job);
}

/* A job can take a little more than was safe in the moment before its limit comes down. The node is then
 * taken to be that much larger for the jobs that have begun, so that they can still end. */
static struct node_round begin_round(struct hr_node *node, struct hr_booking *bookings, size_t count) {
    uint64_t least_bytes = hr_bookings_least_bytes(bookings, count), most_lacking_bytes = 0;
    struct node_round round = {node, bookings, count, MAX(node->bytes, least_bytes)};
    for (const struct hr_booking *job = bookings; job < bookings + count; job++) {
        round.booked_bytes += job->booked_bytes;
        round.granted_bytes += job->granted_bytes;
        most_lacking_bytes = MAX(most_lacking_bytes, less(job->owner_bytes, job->booked_bytes));
    }
    round.backed_bytes = round.booked_bytes + node->top_up_bytes;
    if (round.granted_bytes > round.booked_bytes || node->top_up_bytes > 0)
        round.backed_bytes = MIN(round.backed_bytes, less(node->bytes, node->other_bytes));
    round.backed_bytes += node->bytes > 0 ? round.safe_bytes - node->bytes : 0;
    node->reserve_bytes = MIN(node->reserve_bytes, most_lacking_bytes);
    return round;
}

uint64_t hr_node_decide(struct hr_node *node, struct hr_booking *bookings, size_t count) {
    struct node_round round = begin_round(node, bookings, count);
    struct hr_booking *end = bookings + count;
    for (struct hr_booking *job = bookings; job < end; job++)
        if (job->granted_bytes == 0 && !is_booked(job))
            admit(&round, job);
    for (struct hr_booking *job = bookings; job < end; job++)
        if (job->granted_bytes > 0 && job->granted_bytes < job->owner_bytes && job->wants_more)
            top_up(&round, job);
    for (struct hr_booking *job = bookings; job < end; job++)
        if (job->granted_bytes == 0 && is_booked(job))
            admit(&round, job);
    uint64_t wanted_bytes = round.granted_bytes + round.asked_bytes + round.held_bytes;
    return MAX(less(wanted_bytes, round.booked_bytes), node->reserve_bytes);
}

uint64_t hr_node_loan_bytes(const struct hr_node *node, const struct hr_booking *bookings, size_t count) {
    uint64_t room_bytes = less(node->bytes, node->other_bytes), loan_bytes = 0;
    uint64_t step_bytes = less(room_bytes, hr_bookings_least_bytes(bookings, count));
    if (least_with_loan(bookings, count, room_bytes) <= room_bytes)
        return room_bytes;
    for (int i = 0; i < LOAN_HALVINGS; i++, step_bytes /= 2)
        if (least_with_loan(bookings, count, loan_bytes + step_bytes) <= room_bytes)
            loan_bytes += step_bytes;
    return loan_bytes;
}
