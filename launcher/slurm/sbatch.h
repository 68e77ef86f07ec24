/* Describes a partition, and submits, lists and cancels the jobs of `batch --slurm`. */
#pragma once

#include "text/message.h"
#include <headroom/packing.h>

struct slurm_target {
    const char *partition;      /* NULL for the default */
    const char *const *options; /* more for sbatch */
    size_t option_count;
};

/* The partition's commonest kind of node, how many it has of those, and its time limit. -ENOENT where there
 * is no Slurm. */
int slurm_describe(const char *partition, struct hr_cluster *cluster, size_t *count, struct error *error);

/* Submits a shell line as a job on one node. */
int slurm_submit(const struct slurm_target *target, const char *name, const struct hr_request *request,
                 const char *line, struct error *error);

/* How long Slurm expects such a job to wait; 0 if it does not say. */
double slurm_expected_wait_sec(const struct slurm_target *target, const struct hr_request *request);

/* Visits the caller's jobs that have not ended. */
typedef void slurm_visitor(const char *name, bool has_started, void *context);
int slurm_list(slurm_visitor *visit, void *context, struct error *error);

int slurm_cancel(const char *name, struct error *error);
