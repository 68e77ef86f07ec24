/* A batch under way, and the two ways of running its waiting tasks: on this machine, and on Slurm. */
#pragma once

#include "batch/console.h"
#include "batch/forecasts.h"
#include "job/pool/pool.h"
#include "scheduler/sbatch.h"
#include "text/argv.h"
#include <limits.h>
#include <poll.h>
#include <signal.h>

/* What the batch was started with, and its tasks are to have too. */
struct caller {
    pid_t batch, group;
    sigset_t blocked;
    bool ignores_sigchld;
};

struct batch {
    struct task_list list;
    struct forecasts forecasts;
    struct console console;
    int log_fd;          /* -1 for none */
    struct argv options; /* for each runner and block */
    char program[PATH_MAX];
    struct caller caller;
    int signal_fd;
    int stop_signal; /* the first that asked the batch to stop */
    unsigned stop_requests;
    size_t refusals;
    bool is_broken; /* its output or its log cannot be written, so nothing more is started */
};

/* Takes over the signals and the console. */
int batch_begin(struct batch *batch, bool quiet, struct error *error);
void batch_release(struct batch *batch);

/* Waits until a child ends, the batch is asked to stop, or one of `sources` is ready. It fills in the first.
 */
void batch_poll(struct batch *batch, struct pollfd *sources, size_t count, double duration_sec);

/* Fails a task without running it. It is not finished, so a resumed batch considers it again. */
void batch_refuse(struct batch *batch, struct task *task, const char *reason);

/* Runs them through the pool. `jobs` is 0 to work out how many run at once. Returns when none runs and no
 * more can start. */
int local_run(struct batch *batch, const struct pool_budget *budget, unsigned jobs, struct error *error);

#define CLUSTER_MAX_BLOCKS 1024

struct cluster_settings {
    struct hr_cluster cluster;
    size_t most_blocks; /* in the queue at once */
    struct slurm_target target;
    const char *log_path; /* the blocks' files go in a folder beside it */
};

/* Runs them in Slurm allocations, with a pool inside each. Returns when every task has ended or, after a
 * signal, when its blocks have been cancelled. */
int cluster_run(struct batch *batch, const struct cluster_settings *settings, struct error *error);
