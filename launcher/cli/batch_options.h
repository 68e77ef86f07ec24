/* What `batch` and `plan` share: the options for tasks and for a cluster, and what the site says. */
#pragma once

#include "batch/batch.h"
#include "cli/options.h"
#include "job/job_options.h"
#include "job/pool/pool.h"

struct cluster_options {
    const char *partition;
    double limit_sec, node_cpus;
    uint64_t node_bytes;
    unsigned nodes;
};

extern const struct option_spec cluster_option_table[];

/* Asks Slurm for what the options leave open. Without Slurm, a node is like `here`, unless that is NULL. */
int cluster_options_settle(const struct cluster_options *options, const struct pool_budget *here,
                           struct hr_cluster *cluster, struct error *error);

struct batch_site {
    struct policy_file policy_file;
    struct pool_budget budget;
    const char *history; /* the site's; NULL if it keeps none */
};

int batch_site_read(struct batch_site *site, uint64_t pool_bytes, struct error *error);
void batch_site_release(struct batch_site *site);

/* Checks the options and the operands, and gives the one file, or "-". Exits after a usage error. */
const char *batch_options_settle(const struct command *command, struct job_options *options, char **operands,
                                 struct task_defaults *defaults);

/* Adds the options that were given, as words that parse to the same. */
void batch_options_to_words(struct argv *argv, const struct job_options *options, uint64_t pool_bytes);
