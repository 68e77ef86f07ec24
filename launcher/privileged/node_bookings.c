/* One round of a node's decisions: which jobs begin, how much memory each may use, and which are held. */
#include "privileged/node.h"

#include "os/clock.h"
#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

/* A job is topped up a little before it needs it. */
#define NEAR_SHARE 0.95

/* If the controller cannot be asked for this long, a job begins with the limits that Slurm gave it. */
#define LISTING_PATIENCE_SEC 600.0

static uint64_t whole_mib(double bytes) {
    return roundup((uint64_t)bytes, MIB_BYTES);
}

/* Until the job has a cgroup here, its memory is taken from the controller. */
static void take_figures(const struct node_jobs *node, struct ledger_job *job) {
    const struct booking_comment *booking = &job->booking;
    bool is_listed = __atomic_load_n(&job->is_listed, __ATOMIC_ACQUIRE);
    uint64_t booked_bytes = job->slurm_bytes > 0             ? job->slurm_bytes
                            : is_listed && !job->is_measured ? whole_mib(job->listed_bytes)
                                                             : 0;
    uint64_t bytes = booked_bytes;
    if (is_listed && booking->booked[HR_MEMORY] > 0 && booked_bytes > 0) {
        bytes = whole_mib(booking->owner[HR_MEMORY] *
                          (booking->is_by_cpu ? (double)booked_bytes / booking->booked[HR_MEMORY] : 1));
        bytes = job->slurm_bytes > 0 ? MIN(bytes, job->most_bytes) : bytes;
        bytes = node->ledger->memory.bytes > 0 ? MIN(bytes, node->ledger->memory.bytes) : bytes;
    }
    job->request_bytes = MAX(bytes, booked_bytes);
    job->memory.booked_bytes = booked_bytes;
    job->memory.owner_bytes = MAX(job->request_bytes, job->rescued_bytes);
    job->memory.spans_nodes = job->nodes > 1;
}

/* Whether enough is known of a job for the node to decide about it. */
static bool is_known(const struct node_jobs *node, const struct ledger_job *job) {
    if (job->is_top_up || job->memory.booked_bytes == 0 || (node->ledger->sets_limits && !job->is_listed))
        return false;
    return job->memory.booked_bytes == job->memory.owner_bytes || job->has_begun ||
           (job->is_in_turn && node->ledger->memory.bytes > 0);
}

/* What a job has taken of its loan is its own from then on. */
static void take_use(struct ledger_job *job) {
    struct hr_booking *memory = &job->memory;
    if (job->has_begun)
        memory->granted_bytes = MAX(MAX(memory->granted_bytes, memory->booked_bytes),
                                    MIN(whole_mib((double)job->need_bytes), job->soft_bytes));
    memory->granted_bytes = MIN(memory->granted_bytes, memory->owner_bytes);
    memory->is_held = job->has_begun && memory->granted_bytes < memory->owner_bytes &&
                      job->soft_bytes < memory->owner_bytes &&
                      (job->need_bytes > job->soft_bytes || job->is_stalled);
    memory->wants_more =
        memory->is_held || (double)job->need_bytes >= NEAR_SHARE * (double)memory->granted_bytes;
}

/* A rescue is a top-up past the owner's request. It is given whole or not at all, and never waits. */
static void consider_rescue(const struct hr_node *node, struct ledger_job *job, struct hr_booking *bookings,
                            size_t index, size_t count) {
    struct hr_booking before = bookings[index];
    bookings[index].owner_bytes = bookings[index].granted_bytes = job->rescue_bytes;
    if (job->rescue_bytes > before.owner_bytes && job->has_begun &&
        hr_bookings_least_bytes(bookings, count) + node->other_bytes <= node->bytes)
        job->rescued_bytes = job->rescue_bytes;
    else
        bookings[index] = before;
    job->rescue_bytes = 0;
}

/* Returns the loan. */
static uint64_t decide(struct node_jobs *node) {
    struct hr_node *memory = &node->ledger->memory;
    struct hr_booking bookings[HR_MAX_NODE_JOBS];
    struct ledger_job *counted[HR_MAX_NODE_JOBS];
    size_t count = 0;
    for (struct node_job *job = node->jobs; job < node->jobs + node->count; job++) {
        take_figures(node, job->ledger);
        take_use(job->ledger);
        if ((job->is_counted = is_known(node, job->ledger))) {
            counted[count] = job->ledger;
            bookings[count++] = job->ledger->memory;
        }
    }
    memory->other_bytes = MAX(node->ledger->unseen_bytes, node_other_cgroups_bytes(node));
    for (size_t i = 0; i < count && memory->bytes > 0; i++)
        if (counted[i]->rescue_bytes > 0)
            consider_rescue(memory, counted[i], bookings, i, count);
    node->wished_bytes = hr_node_decide(memory, bookings, count);
    node->booked_bytes = node->granted_bytes = 0;
    for (size_t i = 0; i < count; i++) {
        counted[i]->is_stalled &= bookings[i].granted_bytes == counted[i]->memory.granted_bytes;
        counted[i]->memory = bookings[i];
        node->booked_bytes += bookings[i].booked_bytes;
        node->granted_bytes += bookings[i].granted_bytes;
    }
    node->ledger->is_lending = node->granted_bytes > node->booked_bytes;
    return hr_node_loan_bytes(memory, bookings, count);
}

/* A job with no gate, or with one that was left untouched, has begun whatever we decide. */
static void keep_gate(const struct node_jobs *node, struct ledger_job *job, bool is_counted) {
    struct ledger_path gate = ledger_gate_path(job);
    struct stat status;
    bool is_closed =
        stat(gate.text, &status) == 0 && clock_epoch_sec() < (double)status.st_mtime + LEDGER_GATE_SEC;
    bool has_no_limit = job->slurm_bytes == 0 && (job->is_listed || !node->ledger->sets_limits);
    bool may_begin = is_counted ? job->memory.granted_bytes > 0
                                : has_no_limit || (!job->is_listed &&
                                                   job->seen_at > job->joined_at + LISTING_PATIENCE_SEC);
    job->has_begun = job->is_measured && (may_begin || !is_closed);
    if (job->has_begun)
        unlink(gate.text);
    else if (is_closed && clock_epoch_sec() > (double)status.st_mtime + 2)
        utimensat(AT_FDCWD, gate.text, NULL, 0);
}

/* The time that nobody looked counts too, since a frozen job stayed frozen through it. */
static void count_held_time(struct ledger_job *job) {
    double now_sec = clock_monotonic_sec();
    bool lacks_memory =
        job->soft_bytes < job->memory.owner_bytes && (job->need_bytes > job->soft_bytes || job->is_stalled);
    bool is_held = job->has_begun ? lacks_memory && job->soft_bytes > 0 : job->is_measured;
    job->held_sec += job->held_at > 0 || (is_held && job->has_begun) ? now_sec - job->seen_at : 0;
    job->held_at = !is_held ? 0 : job->held_at > 0 ? job->held_at : now_sec;
    job->seen_at = now_sec;
}

void node_decide(struct node_jobs *node) {
    uint64_t loan_bytes = decide(node);
    for (const struct node_job *each = node->jobs; each < node->jobs + node->count; each++) {
        struct ledger_job *job = each->ledger;
        uint64_t bytes = MAX(job->memory.granted_bytes, job->memory.booked_bytes) + loan_bytes;
        if (each->is_counted && job->slurm_bytes > 0) {
            job->soft_bytes = node->ledger->sets_limits && bytes < job->memory.owner_bytes
                                  ? MAX(bytes - bytes % MIB_BYTES, job->slurm_bytes)
                                  : job->memory.owner_bytes;
            node_set_limits(node, job);
        }
        if (!job->has_begun)
            keep_gate(node, job, each->is_counted);
        count_held_time(job);
    }
}
