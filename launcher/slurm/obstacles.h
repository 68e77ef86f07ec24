/* Why a Slurm job's request may not be lowered. Whatever is not known to be safe is an obstacle. */
#pragma once

#include "scheduler/submission.h"
#include "slurm/tries.h"

/* obstacles.c */

enum { AGAINST_MEMORY = 1 << HR_MEMORY, AGAINST_TIME = 1 << HR_TIME, AGAINST_BOTH = 3 };

/* Starts as {0}. Each reason is empty, or fits "memory left at 4 GiB: ". */
struct obstacles {
    char of[TRIED_RESOURCES][200];
};

/* `against` is a set of resources. The first reason for each is the one that is kept. */
void obstacles_add(struct obstacles *obstacles, unsigned against, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Whether the job's owner has said that it may run again. A site's JobRequeue does not speak for them. */
bool obstacles_has_consent(const struct submission *submission);

/* An option or variable of sbatch's with which the job may start in a way that headroom does not know, such
 * as in a container. The text is empty if there is none. */
struct phrase obstacles_unknown_start(const struct submission *submission);

/* Adds what stands in the way among the job's options. */
void obstacles_in_options(struct obstacles *obstacles, const struct submission *submission);

/* script_check.c */

struct script_check {
    struct obstacles obstacles; /* to a lower figure in Slurm's books */
    struct obstacles
        against_retry;          /* those that matter only if the limit is lower too, or the job runs again */
    bool has_steps, has_prefix; /* the second is headroom's own */
    struct phrase unread;       /* a part that could not be read, such as "eval"; empty if there is none */
};

/* The script will run in the present folder. `arguments` ends with NULL. */
void script_check_run(struct script_check *check, const char *text, char *const *arguments);
