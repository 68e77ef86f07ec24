/* Questions to a batch system, put through its own commands. */
#pragma once

#include "scheduler/table.h"
#include <sys/types.h>

/* Set the fields before `start_sec`, and leave the rest 0. */
struct inquiry {
    struct allocation job; /* without an id, it stands for a job that is yet to be submitted */
    const char *qos;       /* of such a job; may be NULL */
    double wait_sec;       /* for each command. With 0 nothing waits, and the caller reaps the commands. */
    /* If set, runs a command in our place. Returns its output for free(), or NULL if it failed. */
    char *(*relay)(void *context, unsigned command, const char *argument);
    void *context;
    double start_sec, start_epoch_sec; /* of the first question; the former is monotonic */
    pid_t pid;                         /* of the command under way, or 0 */
    int fd, wait_status;
    bool has_given_up;
    char **answers;
    size_t count, next, length;
};

/* Whether a running job's status has to be asked for, or can change. */
bool inquiry_is_possible(const struct allocation *allocation);

/* Asks about a set of enum topic, and returns whether `status` is complete. Without `wait_sec`, call it again
 * with the same topics until it is. */
bool inquiry_advance(struct inquiry *inquiry, unsigned topics, struct job_status *status);

/* Ends any command under way, and makes the inquiry ready for new questions. */
void inquiry_reset(struct inquiry *inquiry);

/* For a row's `ask`: the output of one of the row's commands, or NULL if there is none yet. `ask` is run anew
 * as each answer comes, and is given the earlier answers again in the same order. */
const char *inquiry_ask(struct inquiry *inquiry, unsigned command, const char *argument);

/* Runs any command of a system, and sets `output` to both of its streams, for free(). The command is killed
 * after `wait_sec`. It has a session of its own, so Ctrl-C cannot cut a submission in half. */
int inquiry_run_within(const struct scheduler *scheduler, char *const *words, double wait_sec, char **output,
                       struct error *error);
