/* A runner: a small process that takes one task after another from the batch.
 *
 *     batch -+- runner - supervisor - task
 *            +- runner - supervisor - task
 *
 * A runner is executed afresh, so that what it forks does not carry the batch's memory. It has a process
 * group of its own and outlives a killed batch, so no finished task goes unlogged. It stays in the caller's
 * session, since under autogroup a new session would escape the caller's nice value. */
#pragma once

#include "batch/batch.h"
#include "job/job_options.h"

#define RUNNER_FORCE_SIGNAL SIGRTMIN

/* Sent to a runner, and by that to its supervisor. Both ends are the same program. */
struct runner_request {
    struct task task;
    size_t text_bytes;
    double room_bytes; /* the most that a retry could be given */
    bool may_retry_fork;
    struct caller caller;
};

int runner_request_send(int channel, struct runner_request request);

/* Returns the texts that the request points into, for free(), or NULL if there are no more requests. */
char *runner_request_receive(int channel, struct runner_request *request);

enum runner_outcome {
    RUNNER_COMPLETED,
    RUNNER_FAILED,
    RUNNER_RETRY_MEMORY,
    RUNNER_RETRY_FORK,
    RUNNER_UNFINISHED
};

/* Sent back, and followed by the packed record. */
struct runner_reply {
    enum runner_outcome outcome;
    bool is_broken; /* the output or the log could not be written */
    size_t record_bytes;
};

struct runner {
    pid_t pid;
    int channel;
    struct task *task; /* NULL while it is idle */
};

int runner_start(struct runner *runner, const struct batch *batch);

/* Waits for an idle or dead runner to exit. */
void runner_wait(struct runner *runner);

/* `request` needs only `room_bytes` and `may_retry_fork`. */
int runner_assign(struct runner *runner, const struct batch *batch, struct task *task,
                  struct runner_request request);

/* Call when the channel is readable. Visits the task's record if there is one. Fails if the runner is gone.
 */
int runner_collect(const struct runner *runner, struct runner_reply *reply, record_visitor *visit,
                   void *context);

/* Asks the task to end. With `force`, kills it. */
void runner_stop(const struct runner *runner, bool force);

/* Whether a task is to run again with more memory, which it is then given. */
bool runner_plans_retry(struct hr_task *work, const struct record *record, double room_bytes);

/* The runner itself. `setup` is the value of --runner, and `config` what all tasks share. Returns its exit
 * status. */
int runner_main(const char *setup, const struct job_config *config);
