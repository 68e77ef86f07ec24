/* What the routes of `submit` share. Whatever goes wrong in one, the job is submitted as written. */
#pragma once

#include "job/script_options.h"
#include "policy/policy.h"
#include "scheduler/submission.h"
#include <jansson.h>
#include <limits.h>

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
