/* Runs a batch's waiting tasks in Slurm allocations, with a pool inside each. */
#pragma once

#include "batch/batch.h"
#include "scheduler/slurm.h"

#define CLUSTER_MAX_BLOCKS 1024

struct cluster_settings {
    struct hr_cluster cluster;
    size_t most_blocks; /* in the queue at once */
    struct slurm_target target;
    const char *log_path; /* the blocks' files go in a folder beside it */
};

/* Returns when every task has ended or, after a signal, when its blocks have been cancelled. */
int cluster_run(struct batch *batch, const struct cluster_settings *settings, struct error *error);
