/* Changes to a Slurm job that its owner may make. */
#pragma once

#include "scheduler/tries.h"

/* Ends a running job and puts it back in the queue. Slurm then sends SIGTERM to each of its processes, and
 * does not start it again until they have all gone. */
int requeue_job(const char *job, struct error *error);

/* Gives a requeued job these amounts, of which 0 changes nothing. */
int requeue_update(const char *job, const struct tries *tries, const double amounts[TRIED_RESOURCES],
                   struct error *error);

/* Its owner can release it again. */
int requeue_hold(const char *job, struct error *error);
