/* One way to measure, limit, pause and end a job, whether it has a cgroup (v1 or v2) or is just a process
 * tree. */
#pragma once

#include "meter/counters.h"
#include "meter/hierarchy.h"
#include "meter/tree.h"
#include "text/message.h"
#include <headroom/predictor.h>
#include <poll.h>

enum meter_scope {
    SCOPE_TREE,      /* the cgroup, if any, holds others too and only tells of OOM kills */
    SCOPE_ENCLOSING, /* a scheduler's cgroup: its counters serve for as long as the job is alone in it */
    SCOPE_CGROUP,    /* the cgroup is the job */
};

/* Times and counts run from the start of the job. */
struct reading {
    uint64_t need_bytes, shmem_bytes, cache_bytes;
    uint64_t recent_peak_bytes; /* the highest need since the reading before */
    uint64_t peak_bytes;
    bool peak_is_estimate;
    uint64_t kernel_peak_bytes; /* need and cache together; 0 if the kernel keeps no such mark */
    double cpu_sec;
    bool cpu_is_fresh;
    struct process_io io;
    uint64_t oom_kills;
    struct hr_pressure pressure;
    double held_sec;
    pid_t largest;
};

enum { METER_EVENT_MEMORY, METER_EVENT_THRESHOLD, METER_EVENT_COUNT };

struct meter {
    enum meter_scope scope;
    int version; /* 0 without a cgroup */
    int memory_fd, cpu_fd;
    int control_fds[CONTROL_COUNT]; /* -1 where there is no such file, or no right to write it */
    struct pollfd events[METER_EVENT_COUNT];
    struct tree tree;
    struct tree_totals walked;
    double next_walk_sec;
    struct counters first, last; /* at the start, and at the latest reading */
    struct reading reading;
    uint64_t bounds[BOUND_COUNT];
    uint64_t grant_bytes, allowance_bytes, brake_bytes, threshold_bytes, cpu_quota_usec;
    uint64_t events_heard, samples, threshold_sample;
    unsigned runnable_samples; /* in a row */
    int wake_tries;            /* left, for a job that may still be asleep after a hold */
};

/* Starts as the tree of processes below `root`. */
void meter_init(struct meter *meter, pid_t root, bool includes_root);
void meter_destroy(struct meter *meter);

/* Adds a cgroup's counters. Its CPU counters are used unless `outer` (which may be NULL) shares them. */
int meter_use_cgroup(struct meter *meter, const struct cgroup_place *place, const struct cgroup_place *outer,
                     enum meter_scope scope);

/* Opens the files to write in those cgroups of `place` that `outer` does not share. */
void meter_open_controls(struct meter *meter, const struct cgroup_place *place,
                         const struct cgroup_place *outer);

int meter_write(const struct meter *meter, enum control control, uint64_t value);

/* Updates `reading`. `thorough` looks at every process now, whatever that costs. */
const struct reading *meter_sample(struct meter *meter, bool thorough);

/* The living processes of the job. */
void meter_list(const struct meter *meter, struct pid_list *pids);

/* Whether some thread of the job is running, or waiting for a CPU or a disk. */
bool meter_is_runnable(const struct meter *meter);

/* Returns how many processes there were. */
size_t meter_signal(const struct meter *meter, int signal);
void meter_kill(const struct meter *meter);
void meter_pause(struct meter *meter, bool paused);

/* For a cgroup that holds others too: whether the kernel has killed in it, for memory, since the start. */
bool meter_saw_oom_nearby(const struct meter *meter);
