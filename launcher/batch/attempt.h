/* One try at a task: the runner sends it to its supervisor, and collects output and signals until it ends. */
#pragma once

#include "batch/spool.h"
#include "batch/task_supervisor.h"

/* What lasts from one task to the next. */
struct runner_state {
    const struct job_config *config;
    struct console console;
    int channel, log_fd, signal_fd;
    struct cgroup_place cgroups;
    struct supervisor_report *report;
    pid_t supervisor; /* also the task's process group; 0 while there is none */
    int supervisor_channel;
    struct spool out, err; /* their pipes last as long as the supervisor */
};

struct task_attempt {
    struct runner_state *runner;
    struct runner_request request;
    int wait_status;
    bool has_ended, is_interrupted, wants_terminal, has_terminal;
};

/* Ends the supervisor, which must be idle or gone, and closes its pipes. */
void attempt_end_supervisor(struct runner_state *runner);

/* Lifts the soft limits of the jobs whose supervisors have died, and removes their cgroups if empty. */
void attempt_sweep(const struct runner_state *runner);

/* Fails if the supervisor could not be started. */
int attempt_run(struct task_attempt *attempt);
