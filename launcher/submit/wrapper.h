/* The lines that `submit` puts into the copy of a script that Slurm gets. On the node they restore the
 * script, byte for byte and under the same path, and start it below headroom. */
#pragma once

#include "scheduler/tries.h"
#include <limits.h>

/* The number changes whenever the words after it do, since a node may have another release. */
#define GUARD_STAGE "submitted-job-1"

/* Where things are on the host that submits. A job's own PATH may lead to neither. */
struct wrapper_paths {
    char headroom[PATH_MAX];
    char commands[PATH_MAX]; /* the folder of sbatch, and so of scontrol */
};

/* Whether a script has those lines already. */
bool wrapper_is_in(const char *text);

/* Why a script cannot be watched, or NULL. */
const char *wrapper_obstacle(const char *text, size_t length);

/* Returns text for free(), or NULL. `name` is the job's unless something else names it. */
char *wrapper_for_script(const char *text, const char *name, const struct wrapper_paths *paths,
                         const struct tries *tries);

/* The same for the text of --wrap. */
char *wrapper_for_command(const char *command, const struct wrapper_paths *paths, const struct tries *tries);
