/* The one loop that follows a job, and the one way to close its record. `run`, `attach`, the hooks and the
 * aggregator of ranks all use it. The monitor measures, forecasts, warns and records. Anything else that is
 * done to the job is done by its client. */
#pragma once

#include "job/deadline.h"
#include "job/history_worker.h"
#include "job/verdict.h"
#include "os/random.h"

/* A job that headroom did not start: a cgroup or, if `place.version` is 0, the processes from `root` down. */
struct subject {
    struct cgroup_place place;
    pid_t root;
    bool includes_root; /* the job then ends when `root` does, whatever is left in its cgroup */
};

/* Whether such a job is still there. */
struct presence {
    const struct subject *subject; /* NULL for a job of our own */
    int root_fd;                   /* readable when the root ends; may be -1 */
    uint64_t root_birth;
    bool has_ended;
    int wait_status;         /* the root's; 0 if that is not known */
    double absent_since_sec; /* on the monotonic clock; 0 while the job has a process */
};

/* What the pointers lead to must outlive the monitor. */
struct monitor_plan {
    struct subject subject; /* only for monitor_attach */
    struct hr_job job;      /* its id is made here, and so is its start unless that is given */
    struct hr_limits limits;
    struct allocation allocation;
    const struct policy *policy;
    bool uses_history;
    /* With a place, the record is this node's part of the run. Without one, the job's other nodes go unseen.
     */
    struct node_place place;
    bool is_other_node;                    /* only the first follows the time limit and reads history */
    const char *host;                      /* NULL or "" for the machine's own name */
    const struct description *description; /* of `job`, if its files can be reached from here; else NULL */
};

struct monitor {
    struct monitor_plan plan;
    struct random_id id;
    struct probe probe;
    struct sampler sampler;
    struct deadline deadline;
    struct presence presence;
    struct history_worker *worker;
    struct record record;
    FILE *json;
    const char *json_path;
    bool polls_cgroup; /* it is woken by events in the job's cgroup */
    bool met_deadline;
    double ignore_events_until_sec;
    double unseen_stop_sec; /* how long this process was just stopped for */
    struct packed merged;   /* all the nodes' parts, once monitor_gather has them */
    struct journal journal; /* from its arrays on, nothing is cleared */
    struct noted_outputs outputs;
};

#define MONITOR_MAX_SOURCES 2

struct monitor_client {
    struct pollfd sources[MONITOR_MAX_SOURCES]; /* one whose `events` is 0 is not used */
    /* After each sleep, with `revents` set. Returns false to end the loop. */
    bool (*on_wake)(struct monitor_client *client);
    /* After each sample or new forecast. Returns the longest that the next sample may be put off. May be
     * NULL. */
    double (*on_sample)(struct monitor_client *client);
    void *context;
};

/* For a job that is yet to start. The monitor starts as {0}, and its journal is a plain one on stderr. */
void monitor_init(struct monitor *monitor);

/* Once `plan` is filled in and the probe is set up. `enclosing` has the limits of the cgroups above the job.
 */
int monitor_begin(struct monitor *monitor, const uint64_t enclosing[BOUND_COUNT]);

/* Does both of those for a job that someone else started, which is warned but never limited. Returns a
 * monitor for free(), or NULL. */
struct monitor *monitor_attach(const struct monitor_plan *plan);

/* Ends this process with `status` if the history's file system still holds a thread of it. */
void monitor_release(struct monitor *monitor, int status);

/* Each path may be NULL. Opens all that it can. */
int monitor_open_outputs(struct monitor *monitor, const char *log_path, const char *json_path,
                         struct error *error);

/* From now on the monitor reads the job's output, where that goes to files, and `progress_path` unless that
 * is NULL. Only a monitor that runs as the job's owner calls this. */
void monitor_read_output(struct monitor *monitor, const char *progress_path);

void monitor_run(struct monitor *monitor, struct monitor_client *client);

/* Takes the last sample, unless that has been done. */
void monitor_stop(struct monitor *monitor);

/* Stops, and completes `record` with the verdict. */
void monitor_judge(struct monitor *monitor, const struct outcome *outcome);

/* Writes the record to --json's file and, where the plan uses it, to history. Fails if that file could not be
 * written. */
int monitor_store(struct monitor *monitor);

/* Once this node's part is stored, merges the parts of all nodes into one run and returns their state. It
 * waits `missing_sec` for parts that are missing, and `running_sec` for parts that are still running. */
enum parts_state monitor_gather(struct monitor *monitor, double missing_sec, double running_sec);

/* Gives the closing line, for all the nodes if they have been gathered. */
void monitor_tell(struct monitor *monitor);
