/* Whether a job script does the same with less memory and time, and when it is run again. The files that it
 * sources and the scripts that it starts are read too. A compiled program cannot be read, so the guard
 * watches for what that may do. */
#pragma once

#include "slurm/obstacles.h"

struct script_check {
    struct obstacles obstacles; /* to a lower figure in Slurm's books */
    struct obstacles
        against_retry;          /* those that matter only if the limit is lower too, or the job runs again */
    bool has_steps, has_prefix; /* the second is headroom's own */
    struct phrase unread;       /* a part that could not be read, such as "eval"; empty if there is none */
};

/* The script will run in the present folder. `arguments` ends with NULL. */
void script_check_run(struct script_check *check, const char *text, char *const *arguments);
