/* Changes to a Slurm job that its owner may make, and two questions of the cli_filter's. */
#pragma once

#include "scheduler/tries.h"

/* Empty if the controller does not say. */
struct phrase requeue_default_account(const char *user);

/* The start of the first reservation that is yet to begin, since the epoch; INFINITY for none, 0 if unknown.
 */
double requeue_next_reservation_sec(void);

/* Ends a running job and puts it back in the queue. Slurm then sends SIGTERM to each of its processes, and
 * does not start it again until they have all gone. */
int requeue_job(const char *job, struct error *error);

/* Gives a requeued job these amounts, of which 0 changes nothing. */
int requeue_update(const char *job, const struct tries *tries, const double amounts[TRIED_RESOURCES],
                   struct error *error);

/* Its owner can release it again. */
int requeue_hold(const char *job, struct error *error);

int requeue_lower_time(const char *job, double limit_sec, struct error *error);
