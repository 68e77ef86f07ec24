/* How a submitted job comes to start below headroom, although Slurm gets its owner's own script. bash runs
 * the file that BASH_ENV names before it runs a script. `submit` sets that variable, and on the node the
 * guard takes the place of that bash and starts the script anew, in the environment that it would have had.
 */
#pragma once

#include "scheduler/submission.h"
#include "slurm/tries.h"
#include <limits.h>

/* The number changes whenever the words after it do, since a node may have another release. */
#define GUARD_STAGE "submitted-job-4"

/* Holds the commands for that bash. It is set for sbatch whenever a job is to be watched. */
#define START_VARIABLE "HEADROOM_START"

/* What the guard is told. The paths are those of the submitting host, since a job's PATH may lack both. */
struct start_plan {
    char headroom[PATH_MAX];
    char commands[PATH_MAX]; /* the folder of scontrol */
    char name[256]; /* for its record, since the node is not told the comment that it may come from */
    const char *reasons[TRIED_RESOURCES]; /* for its record too: why each request was changed or left alone */
    struct tries tries;
    double time_sec; /* the limit that the job is submitted with; 0 if it has none of its own */
};

/* Why the job cannot be watched without a trace. The text is empty if it can. */
struct error start_obstacle(const struct submission *submission);

/* Adds to `environment` this process's variables, changed so that the job starts below the guard. */
void start_prepare(struct argv *environment, const struct start_plan *plan);

/* In the guard, with the words after GUARD_STAGE. Makes `environ` the job's own again, but for the variables
 * that were saved. Returns the script and its arguments, or NULL if there are none. */
char **start_resume(char **words, struct start_plan *plan);

/* In the script's process: gives it those variables back too. */
void start_restore_variables(void);
