/* The request with which a job goes to Slurm: history's decision, within what the job and the site allow. */
#pragma once

#include "job/sizing.h"
#include "policy/policy.h"
#include "slurm/obstacles.h"

/* What a site's settings and limits mean for changing a job's request. */
struct slurm_site {
    /* From the settings. */
    const char *against_watching; /* fits "it is not watched: "; NULL if nothing does */
    struct obstacles obstacles;
    bool has_other_filter, enforces_limits, has_submit_plugin;
    double most_line_bytes; /* of sbatch's command line */

    /* From the controller, for one job's partition and QOS. Limits are 0 where there is none. */
    bool knows_limits;
    double most_sec, most_bytes, least_bytes;
    double most_cpu_bytes; /* above this for each CPU, a job is given more CPUs */
};

/* Reads slurm.conf, and asks the controller only where that file cannot be read. */
int slurm_site_read_settings(struct slurm_site *site, struct error *error);

/* Set the fields before `site`, and leave the rest 0. */
struct resize {
    const struct submission *submission;
    char *const *arguments; /* the script's; may be NULL */
    struct error unwatched; /* why the job will have no guard, if that is so */
    struct slurm_site site;
    struct error failure; /* why nothing was decided, if that is so */
    struct obstacles obstacles;
    struct tries tries; /* a raised request is the only try */
    bool is_changed[TRIED_RESOURCES];
    char reasons[TRIED_RESOURCES][300]; /* empty for a request that was not written */
    char advice[512];                   /* for a job that would do with less, but may not run again */
};

bool resize_is_declined(const struct submission *submission);

/* The controller is asked only if history has a change to propose. On failure nothing is changed. */
int resize_decide(struct resize *resize, const struct hr_job *job, struct history *history,
                  const struct policy *policy, struct error *error);

bool resize_is_lowered(const struct resize *resize, enum hr_resource resource);

/* Such as "--mem=200M --time=5", for what is changed. */
struct request_text resize_options(const struct resize *resize);
