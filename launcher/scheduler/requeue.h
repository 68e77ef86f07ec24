/* Changes to a Slurm job that its owner may make, and the site's settings that stand in their way. */
#pragma once

#include "scheduler/tries.h"

/* Each reason is NULL if there is none, and else fits "... stays as written: ". */
struct requeue_site {
    const char *against_both, *against_memory;
    bool requeues_by_default, has_hooks, kills_whole_steps;
    double most_cpu_bytes; /* above this for each CPU, a job is given more CPUs; 0 for no such limit */
    char partition[64];    /* the one that was named, or the default */
};

/* `partitions` is as for sbatch, or empty. */
int requeue_ask_site(struct requeue_site *site, const char *partitions, struct error *error);

/* Empty if the controller does not say. */
struct phrase requeue_default_account(const char *user);

/* The start of the first reservation that is yet to begin, since the epoch; INFINITY for none, 0 if unknown.
 */
double requeue_next_reservation_sec(void);

/* Ends a running job and holds it. Slurm then sends SIGTERM to each of its processes. */
int requeue_hold(const char *job, struct error *error);

/* Gives a held job these amounts, of which 0 changes nothing, and lets it start again. If Slurm refuses them,
 * the job stays held. */
int requeue_release(const char *job, const struct tries *tries, const double amounts[TRIED_RESOURCES],
                    struct error *error);

int requeue_lower_time(const char *job, double limit_sec, struct error *error);
