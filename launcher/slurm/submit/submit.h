/* The side of `submit` that runs on the submitting host. */
#pragma once

#include "job/script_options.h"
#include "job/sizing.h"
#include "policy/policy.h"
#include "scheduler/submission.h"
#include "slurm/obstacles.h"
#include <jansson.h>
#include <limits.h>
#include <stdbool.h>

/* accounting.c */

/* Unless that was done lately, starts a process that adds the caller's ended jobs to their history. It holds
 * none of the caller's files, and says nothing. This waits for it no longer than `wait_msec`. "Lately" is a
 * day, since watched jobs record themselves, or else seconds if the reading `is_urgent`. */
void accounting_refresh(bool is_urgent, int wait_msec);

/* resize.c */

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

/* submit.c */

/* Finds one of the scheduler's own commands on the PATH, past any script of that name that runs headroom, and
 * past `skipped` other files. If it finds none, `path` is empty. */
bool submit_command_find(const char *name, size_t skipped, char path[PATH_MAX]);

struct submit {
    char **argv; /* starts with the submit command */
    const struct scheduler *scheduler;
    char program[PATH_MAX]; /* that command's file */
    struct submission submission;
    char *text; /* the script, byte for byte; NULL for a command that stands for one */
    size_t length;
    struct script_options options;
    bool is_dry, is_quiet;
};

#define SAY(submit, ...) ((submit)->is_quiet ? (void)0 : message_print(__VA_ARGS__))

/* Fills in `submission` and `text`. Returns why it cannot, or NULL. With "" there is no job, as for --help.
 */
const char *submit_read(struct submit *submit);

/* Those of the script, once the submission has been read. */
char *const *submit_arguments(const struct submit *submit);

/* The job as history and the policy know it. */
struct submitted_job {
    struct description description;
    struct policy_file policy_file;
    struct policy policy;
    struct history *history; /* with the site's, if the policy has one */
};

/* Once the submission has been read. `job` starts as {0}, and is to be released after any result. */
int submit_describe(const struct submit *submit, struct submitted_job *job, struct error *error);
void submitted_job_release(struct submitted_job *job);

/* The command takes this process's place, so that stdout and the status are its own. A failure to run it is
 * printed only for the owner's own line. */
int submit_execute(const struct submit *submit, char **argv, char **environment);
int submit_as_written(struct submit *submit, const char *reason);

/* All of `headroom submit`, from its command line. Returns only if it has not become the submit command. */
int submit_run(char **argv);

/* For `doctor`: adds the topic "submit", on what it can do for this user, where there is a Slurm to submit
 * to. */
void submit_examine(json_t *findings);

int submit_to_slurm(struct submit *submit);
int submit_to_other(struct submit *submit);
