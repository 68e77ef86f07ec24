/* What one pending job is to be booked for: its forecast, within what the job and the cluster allow. */
#pragma once

#include "book/scripts.h"
#include "book/slurm_cluster.h"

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
