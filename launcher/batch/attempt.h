/* One try at a task, within a runner: from forking its supervisor until that has ended. */
#pragma once

#include "batch/runner.h"
#include "batch/spool.h"
#include "job/orders.h"

/* Memory that a runner shares with the supervisor of its current task. */
struct supervisor_report {
    char notice[256]; /* to be shown at once */
    bool has_notice;
    size_t record_bytes;
    unsigned char record[1 << 17]; /* packed, without events: room for every text at its longest */
};

/* What lasts from one task to the next. */
struct runner_state {
    const struct job_orders *orders;
    struct console console;
    int channel, log_fd, signal_fd;
    struct cgroup_place cgroups;
    struct supervisor_report *report;
};

struct attempt {
    const struct runner_state *runner;
    struct runner_request request;
    pid_t supervisor; /* also the task's process group; 0 once it has ended */
    int wait_status;
    bool is_interrupted, wants_terminal, has_terminal;
    struct spool *out, *err;
};

/* Lifts the soft limits of the jobs whose supervisors have died, and removes their cgroups if empty. */
void attempt_sweep(const struct runner_state *runner);

/* Fails if the supervisor could not be started. */
int attempt_run(struct attempt *attempt);
