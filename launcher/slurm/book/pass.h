/* One pass of `headroom book` over the queue. */
#pragma once

#include "policy/policy_file.h"
#include "slurm/book/decision.h"

/* What is kept from one pass to the next. Starts as {0}, but for `is_only_pass`. */
struct booker {
    bool is_only_pass; /* so it waits a little for nodes that are being checked */
    struct slurm_cluster cluster;
    struct job_memory *jobs; /* in order of their numbers */
    size_t job_count;
    double check_at;    /* before which no node is checked again */
    double listing_sec; /* how long squeue took */
};

/* Says on stdout what it changed and what it left alone, once for each job. */
int booker_pass(struct booker *booker, const struct policy_file *config, struct error *error);
void booker_release(struct booker *booker);
