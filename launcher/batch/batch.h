/* A batch: a file of tasks with what history says of them, and the two ways of running them. local.c runs
 * them on this machine. cluster.c submits blocks of them to Slurm, and each block is a local batch there. */
#pragma once

#include "batch/console.h"
#include "job/job_options.h"
#include "job/pool/pool.h"
#include "text/json.h"
#include <headroom/packing.h>
#include <poll.h>

#define CLUSTER_MAX_BLOCKS 1024

/* What `batch` or `plan` was told. */
struct batch_settings {
    struct job_options job; /* the defaults for every task */
    const char *path;       /* of the tasks; "-" for stdin */
    char **words;           /* all the arguments as typed, which each runner and block reads again */
    uint64_t pool_bytes;
    unsigned jobs; /* 0 to go by forecasts */
    const char *log_path;
    bool needs_log; /* otherwise the batch goes on if it cannot make one */
    bool resumes, retries_failed, is_quiet, is_json, uses_slurm;
    const char *block, *runner; /* set only by a batch, for the processes that it starts */
    const char *partition;
    struct word_list sbatch;
    double limit_sec, node_cpus;
    uint64_t node_bytes;
    unsigned nodes;
};

/* The options that describe a cluster, for an OPTION_GROUP over a struct batch_settings. */
extern const struct option_spec cluster_option_table[];

/* Checks what `batch` and `plan` have in common, and sets `path` from the operands. */
int batch_settings_settle(struct batch_settings *settings, char **operands, struct error *error);

/* The state in which the batch was started, and in which its tasks must start too. */
struct caller {
    pid_t batch, group;
    sigset_t blocked;
    bool ignores_sigchld;
};

/* Starts with only its settings, and a `log_fd` of -1. */
struct batch {
    const struct batch_settings *settings;
    int log_fd; /* -1 for none */
    struct policy_file policy_file;
    struct pool_budget budget;
    struct hr_cluster cluster; /* only with --slurm, and for a plan */
    struct task_list list;
    size_t done_before; /* tasks that the log showed as completed */
    struct hr_predictor *predictor;
    json_t *peaks; /* of the latest completed run of each exact command, folder and input size */
    struct console console;
    char program[PATH_MAX];
    struct caller caller;
    int signal_fd;
    int stop_signal; /* the first that asked the batch to stop */
    unsigned stop_requests;
    size_t refusals;
    bool is_broken; /* its output or its log cannot be written, so nothing more is started */
};

/* Reads the policy, the tasks, any log and the history. It asks Slurm about the nodes if they are needed. A
 * plan can do without Slurm, and then takes the nodes to be like this machine. */
int batch_load(struct batch *batch, bool is_plan, struct error *error);

/* Runs the waiting tasks. Returns when none is running and no more can start. */
int batch_run(struct batch *batch, struct error *error);
void batch_release(struct batch *batch);

/* The rest is for the code that runs and plans the tasks. */

int local_run(struct batch *batch, struct error *error);

/* After a signal, this returns once the blocks have been cancelled. */
int cluster_run(struct batch *batch, struct error *error);

/* Whether a task can never run in `room`, which the reason calls `place`. It goes by the task's requests and
 * by earlier runs of exactly the same command, never by a forecast from other commands. */
bool batch_rules_out(const struct batch *batch, const struct task *task, struct hr_amount room,
                     const char *place, struct error *reason);

/* Fails a task without running it. It is not logged as finished, so a resumed batch considers it again. */
void batch_refuse(struct batch *batch, struct task *task, const char *reason);

/* Waits until a child ends, the batch is asked to stop, or one of `sources` is ready. The first source is
 * left for this function to fill in. */
void batch_poll(struct batch *batch, struct pollfd *sources, size_t count, double duration_sec);
