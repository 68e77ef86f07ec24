/* What one Slurm node knows of its jobs. It is kept in files that root's processes map into their memory, so
 * any of them may be killed and another can go on from where it was. A job's monitors read its file too.
 *
 *     node         struct ledger_node
 *     job-ID       struct ledger_job, from the job's prolog to its epilog
 *     top-up-ID    the same, for a job in the partition of top-ups
 *     gate-ID      the job's tasks wait for as long as this is there and is being touched
 */
#pragma once

#include "scheduler/hook_context.h"
#include "slurm/booking_comment.h"
#include <headroom/booking.h>
#include <sys/types.h>

#define LEDGER_FOLDER "/run/headroom-ledger"
#define LEDGER_NODE "node"
#define LEDGER_JOB "job-"
#define LEDGER_TOP_UP "top-up-"
#define LEDGER_GATE "gate-"

/* A gate that has not been touched for this long has nobody to open it, and holds no task. */
#define LEDGER_GATE_SEC 30

#define MIB_BYTES UINT64_C(1048576)

/* Times that end in _at are on the monotonic clock. */
struct ledger_job {
    /* From the job's hook. */
    struct hook_context context;
    uid_t owner;
    pid_t hook;
    bool is_top_up, has_task_hook, wants_whole_time;
    unsigned steps;        /* that have started here after its first */
    bool is_found;         /* the context has its first process and its cgroup */
    uint64_t rescue_bytes; /* a limit that it asks for; the node's process sets this to 0 as its answer */

    /* From the controller, once. */
    bool is_listed, is_batch, is_first_node;
    bool is_in_turn; /* no earlier job of several nodes stands in its way */
    char id[64];     /* as Slurm's commands take it, with the index in an array */
    char name[128], qos[64];
    double nodes, listed_bytes, limit_sec, submit_epoch_sec, start_epoch_sec;
    struct booking_comment booking;

    /* Its memory. */
    struct hr_booking memory;
    uint64_t slurm_bytes, most_bytes; /* what Slurm wrote as its soft and its hard limit */
    uint64_t request_bytes;           /* its owner's, on this node */
    uint64_t rescued_bytes;           /* its limit after a rescue, or 0 */
    uint64_t need_bytes, soft_bytes;  /* it is held once its need passes the second */
    uint64_t written_limit_bytes;
    uint64_t frozen_bytes; /* its need when it was frozen; 0 if it is not */
    uint64_t refaults;
    double refaults_at;
    bool is_measured, is_stalled, has_begun;

    /* Its time. */
    double joined_at, searched_at, seen_at; /* the last is when the node's process last looked at it */
    double held_at;                         /* 0 unless it is held */
    double held_sec;                        /* in all, with its wait to begin */
    double given_sec;                       /* what its limit has been extended by for that */
    bool is_extended;                       /* from its booking to its owner's limit */
    double sent_limit_sec, sent_given_sec;  /* of a change that the controller has not confirmed */
    bool sent_extension;
    double command_at; /* before which the controller is not asked about it again */
};

struct ledger_node {
    bool sets_limits; /* as of the latest prolog */
    bool is_lending;  /* some job has more than Slurm booked for it */
    struct hr_node memory;
    uint64_t unseen_bytes; /* what the controller has promised to jobs that are not in the ledger */
    double asked_at;

    /* The two jobs of ours in Slurm's queue. One holds `memory.top_up_bytes`, and the other waits for the
     * whole node, which keeps new jobs off it. An id is 0 for none. */
    unsigned long top_up_id, closing_id;
    double top_up_at;
    bool top_up_has_run;
    bool is_changing, is_unsure; /* after a command that failed or was cut off, there may be others */
};

struct ledger_path {
    char text[256];
};

static inline struct ledger_path ledger_path(const char *node, const char *prefix, const char *job) {
    struct ledger_path path;
    TEXT_SET(path.text, LEDGER_FOLDER "/%s/%s%s", node, prefix, job);
    return path;
}

/* Maps a file of the ledger, and makes it if `flags` has O_CREAT. NULL on failure. */
void *ledger_map(const char *path, int flags, size_t size);

/* Enters the job of a prolog, with its gate closed if it may have to wait. NULL on failure. */
struct ledger_job *ledger_join(const struct hook_context *context, uid_t owner);

struct ledger_path ledger_job_path(const struct ledger_job *job);
struct ledger_path ledger_gate_path(const struct ledger_job *job);
