/* What one pending job is to be booked for: its forecast, within what the job and the cluster allow. */
#pragma once

#include "slurm/book/cluster.h"
#include "slurm/script_check.h"

/* What a job's script and command line mean for booking it. */
struct script_facts {
    struct script_check check;
    bool knows_command_line; /* so that a --signal there would have been seen */
    bool is_by_cpu;
};

/* Costs one RPC, and one question to slurmdbd if `has_accounting`. With `has_threads`, a CPU may bring a
 * whole core's memory with it, and a second RPC may then be needed to tell how the job asks for memory. */
int script_facts_find(struct script_facts *facts, const struct pending_job *job, bool has_accounting,
                      bool has_threads, struct error *error);

struct booking_decision {
    struct booking_comment booking;
    struct obstacles obstacles; /* only for what history would have booked */
    bool has_threads;           /* some node that it may get has several in a core */
};

/* `script` is NULL if that is yet to be checked, and the decision is then the most that could be booked. */
void booking_decide(struct booking_decision *decision, const struct pending_job *job,
                    const struct slurm_cluster *cluster, const struct script_facts *script);

/* Whether some node has room for the job as it is. */
bool booking_could_start(const struct pending_job *job, const struct slurm_cluster *cluster);
