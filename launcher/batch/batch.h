/* A batch: a file of tasks with what history says of them, and the two ways of running them. local.c runs
 * them on this machine, through runners. cluster.c submits blocks of them to Slurm, and each block is a local
 * batch there. */
#pragma once

#include "batch/tasks.h"
#include "job/pool/pool.h"
#include "text/json.h"
#include <headroom/packing.h>
#include <poll.h>

/* batch.c */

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
    json_t *plan_refusals; /* only for a plan, which lists them in place of logging them */
    bool is_broken;        /* its output or its log cannot be written, so nothing more is started */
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

/* layout.c */

/* For a task with neither a forecast nor --time. */
#define LAYOUT_ASSUMED_SEC 600.0

enum length_source { LENGTH_FORECAST, LENGTH_REQUEST, LENGTH_ASSUMED, LENGTH_SOURCE_COUNT };

struct layout {
    struct hr_cluster cluster;
    struct task **tasks;     /* by block, and within one by start */
    struct hr_piece *pieces; /* of each of those */
    size_t count;
    struct hr_block *blocks;
    size_t block_count;
    size_t by_source[LENGTH_SOURCE_COUNT];
    double cache_room_bytes; /* for each block, whose tasks may look things up in the same files */
};

/* Refuses the tasks that can never run. */
int layout_create(struct layout *layout, struct batch *batch);
void layout_release(struct layout *layout);

/* What to ask the scheduler for: the block's own needs with a margin, in whole CPUs and MiB. */
struct hr_request layout_request(const struct layout *layout, const struct hr_block *block);

/* runner.c */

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
