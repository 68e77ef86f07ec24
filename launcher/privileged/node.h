/* The node's process: one for each Slurm node that has jobs, as root. It sets their memory limits, decides
 * when they begin and how far they grow, and keeps Slurm's books and time limits in step. It reads nothing
 * that a user wrote. docs/internals/booking.md has the design. */
#pragma once

#include "privileged/ledger.h"

/* A top-up has a short time limit, so that a reservation does not keep it from starting. It is renewed. */
#define TOP_UP_LIMIT "--time=60"
#define TOP_UP_RENEWAL_SEC 3000.0

struct node_jobs {
    const char *name;
    struct ledger_node *ledger;
    struct node_job {
        struct ledger_job *ledger;
        ino_t file;
        bool is_present, is_counted; /* its file is there; it is among the bookings */
        pid_t command;
    } jobs[HR_MAX_NODE_JOBS];
    size_t count;
    uint64_t booked_bytes, granted_bytes; /* of the jobs that are counted */
    uint64_t wished_bytes;                /* of top-ups */
};

/* Starts it in the background, unless it is running. */
void node_keep_running(const char *name);

/* node_bookings.c. Acts on what node_measure found. */
void node_decide(struct node_jobs *node);

/* node_memory.c. The first returns whether the job's cgroup is there. */
bool node_measure(const struct node_jobs *node, struct ledger_job *job, int watch_fd);
void node_set_limits(const struct node_jobs *node, struct ledger_job *job);

/* The limits of the cgroups beside the jobs' that are of no job that is counted. */
uint64_t node_other_cgroups_bytes(const struct node_jobs *node);

/* node_slurm.c. Each waits for the controller, so it is run in a child, and leaves its result in the ledger.
 */
typedef void node_command(const struct node_jobs *node, struct ledger_job *job);

/* What is next to be asked or changed for a job, or NULL. */
node_command *node_next_command(const struct node_jobs *node, const struct ledger_job *job);

/* Has Slurm set aside `wished_bytes`, as far as it has them, and else keep new jobs off the node. */
void node_update_books(const struct node_jobs *node);
