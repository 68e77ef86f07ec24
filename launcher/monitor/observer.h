/* Watches a job that someone else started: it measures, forecasts, warns and records, and never limits or
 * signals. `attach`, the hooks and the aggregator of many ranks are each a loop around observer_turn. */
#pragma once

#include "monitor/deadline.h"
#include "monitor/history_worker.h"
#include "os/random.h"

struct subject {
    struct cgroup_place
        place; /* the job is this cgroup; with version 0 it is the processes from `root` down */
    pid_t root;
    bool includes_root; /* the job then ends when `root` does, whatever is left in its cgroup */
};

/* How a job ended, as far as anyone has said. */
struct outcome {
    bool has_status, has_wait_status;
    enum hr_status status;
    int wait_status;
};

/* What the pointers lead to must outlive the observer. */
struct observer_plan {
    struct subject subject;
    struct hr_job job; /* its id is made here, and so is its start unless that is given */
    const char *command;
    struct hr_limits limits;
    struct allocation allocation;
    const struct policy *policy;
    bool uses_history;
};

struct observer {
    struct observer_plan plan;
    struct random_id id;
    struct probe probe;
    struct watch watch;
    struct deadline deadline;
    struct history_worker *worker;
    struct record record;
    int root_fd;
    uint64_t root_birth;
    bool has_ended, met_deadline;
    double absent_since_sec; /* on the monotonic clock; 0 while the job has a process */
    struct outcome outcome;  /* what the root's own end showed */
    struct journal journal;
};

/* Returns NULL if memory runs out. The journal starts as a plain one on stderr. */
struct observer *observer_create(const struct observer_plan *given);

/* Ends this process with `status` if the history's file system still holds a thread of it. */
void observer_destroy(struct observer *observer, int status);

/* Sleeps until a sample is due or one of `sources` (two at most) is ready, and takes the sample if it is due.
 */
void observer_turn(struct observer *observer, struct pollfd *sources, size_t count);

/* Completes `record` and, where the plan uses history, stores it. */
void observer_finish(struct observer *observer, const struct outcome *outcome);
