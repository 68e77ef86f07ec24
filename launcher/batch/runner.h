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

#define RUNNER_FORCE_SIGNAL SIGRTMIN

/* The batch sends this to a runner, which sends it on to its supervisor. Both ends are the same program. */
struct runner_request {
    struct task task;
    size_t text_bytes;
    double room_bytes; /* the most that a second attempt could be given */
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

/* A runner's answer to the batch. The packed record follows it. */
struct runner_reply {
    enum runner_outcome outcome;
    bool is_broken; /* the output or the log could not be written */
    size_t record_bytes;
};

/* The runner itself. `setup` is the value of --runner, and `config` what all tasks share. Returns its exit
 * status. */
int runner_main(const char *setup, const struct job_config *config);

/* Returns false if the other end is gone before `size` bytes have come. */
bool runner_read(int channel, void *bytes, size_t size);

/* Memory that a runner shares with its supervisor. */
struct supervisor_report {
    char notice[256]; /* to be shown at once; SIGCHLD announces it */
    bool has_notice;
    size_t record_bytes;
    unsigned char record[1 << 17]; /* packed, without events: room for every text at its longest */
};

/* Runs each request from `channel`. After a task it sends the status as one byte, or else ends as the task
 * did. `config` is what all tasks share, and `cgroups` the caller's. */
_Noreturn void task_supervisor_main(int channel, const struct job_config *config,
                                    const struct cgroup_place *cgroups, struct supervisor_report *report);
