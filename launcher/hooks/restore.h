/* The owner's side of a job that the cli_filter resized. It asks the site monitor to give the request back as
 * the job needs it, has the time limit follow the forecast, and requeues the job if it falls short all the
 * same. It has only the owner's rights, so Slurm checks what it does. */
#pragma once

#include "monitor/monitor.h"
#include "monitor/retry.h"
#include "privileged/hook_protocol.h"

struct restore {
    struct retry retry;
    struct monitor *monitor;
    double due_sec[TRIED_RESOURCES]; /* the run time before which nothing is asked */
    double lower_due_sec;
};

/* Has the monitor warn of the owner's limits, in place of the lowered ones. */
void restore_init(struct restore *restore, const struct tries *tries, struct monitor *monitor, pid_t task,
                  bool is_first_node);

/* After each sample. Returns the longest that the next may be put off. */
double restore_follow(struct restore *restore);

void restore_take_reply(struct restore *restore, const struct hook_message *reply);

/* Once the job has ended, and before its dependents learn how. */
void restore_settle(struct restore *restore, bool was_oom);
