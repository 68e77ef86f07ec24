/* The process that sees one task through: it starts `headroom run`, passes the output on whole, and logs the
 * outcome. It has a session of its own and outlives a killed batch, so no finished task goes unlogged. */
#pragma once

#include "batch/batch.h"
#include "history/record.h"

/* A runner's exit status is one of these, plus RUNNER_BROKEN if the output or the log could not be written.
 */
enum runner_outcome { RUNNER_COMPLETED, RUNNER_FAILED, RUNNER_RETRY, RUNNER_INTERRUPTED };
#define RUNNER_BROKEN 8

struct runner {
    pid_t pid;
    int record_fd;
    struct task *task;
};

/* `room_bytes` is the most that a retry could be given. */
int runner_start(struct runner *runner, const struct batch *batch, struct task *task, double room_bytes);

/* Asks the task to end. With `force`, kills it. */
void runner_stop(const struct runner *runner, bool force);

/* Visits the task's record, if its supervisor left one. */
void runner_read_record(const struct runner *runner, record_visitor *visit, void *context);

/* Whether a task is to run again with more memory, which it is then given. */
bool runner_plans_retry(struct hr_task *work, const struct record *record, double room_bytes);
