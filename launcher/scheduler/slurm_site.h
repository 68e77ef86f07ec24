/* What a Slurm site's settings and limits mean for changing a job's request. */
#pragma once

#include "scheduler/obstacles.h"

/* Starts as {0}. */
struct slurm_site {
    /* From the settings. */
    bool knows_settings;
    const char *against_watching; /* fits "it is not watched: "; NULL if nothing does */
    struct obstacles obstacles;
    bool kills_whole_steps, has_other_filter;
    bool enforces_limits, has_submit_plugin;
    double most_line_bytes; /* of sbatch's command line */

    /* From the controller, for one job's partition and QOS. Limits are 0 where there is none. */
    bool knows_limits;
    char partition[64]; /* the first that was named, or the default */
    double most_sec, most_bytes, least_bytes;
    double most_cpu_bytes; /* above this for each CPU, a job is given more CPUs */
};

/* Reads slurm.conf, and asks the controller only where that file cannot be read. */
int slurm_site_read_settings(struct slurm_site *site, struct error *error);

/* Also reads the settings. It costs one RPC, and another where the site enforces the limits of a QOS. */
int slurm_site_ask_limits(struct slurm_site *site, const struct directives *job, struct error *error);
