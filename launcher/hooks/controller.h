/* What the warden asks of Slurm's controller. Each call waits for its answer, for a bounded time. */
#pragma once

#include "monitor/monitor.h"

struct job_listing {
    char id[64]; /* as scontrol takes it; in an array it differs from the number that a hook gets */
    char state[32];
    char first_node[256];
    double limit_sec;
};

bool controller_list(const char *job_id, struct job_listing *listing);

/* Fills in the status once Slurm has settled on one. Only it can tell a timeout from a cancellation. */
void controller_ask_outcome(const char *job_id, struct outcome *outcome);

/* Slurm lets root's change of a time limit pass every limit of the site's, so these are checked here. Each
 * gives the longest limit that the job may have: INFINITY for any, and 0 if Slurm did not say. */
double controller_site_limit_sec(const struct job_listing *listing);
double controller_reservation_limit_sec(const struct job_listing *listing);

/* Returns the new limit, which is the old one if Slurm refused. */
double controller_extend(const char *job_id, const struct job_listing *listing, double minutes);
