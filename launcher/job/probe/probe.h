/* One way to measure, limit, pause and end a job, whether it has a cgroup (v1 or v2) or is just a process
 * tree. */
#pragma once

#include "job/probe/counters.h"
#include "job/probe/gpus.h"
#include "job/probe/reuse.h"
#include "os/cgroup.h"
#include "text/message.h"
#include <headroom/predictor.h>
#include <poll.h>

enum probe_scope {
    SCOPE_TREE,      /* the cgroup, if any, holds others too and only tells of OOM kills */
    SCOPE_ENCLOSING, /* a scheduler's cgroup: its counters serve for as long as the job is alone in it */
    SCOPE_CGROUP,    /* the cgroup is the job */
};

/* The use of a further resource (headroom/resources.h) on one device. */
struct use {
    enum hr_resource resource;
    uint32_t device;
    double value;
    double capacity; /* the most that the job can have; 0 if that is not known */
};

/* Times and counts run from the start of the job. */
struct reading {
    uint64_t need_bytes, shmem_bytes, cache_bytes;
    uint64_t refaulted_bytes;   /* of cache that was dropped and then read again */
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
    struct use uses[HR_MAX_SERIES];
    size_t use_count;
};

enum { PROBE_EVENT_MEMORY, PROBE_EVENT_THRESHOLD, PROBE_EVENT_COUNT };

struct probe {
    enum probe_scope scope;
    int version; /* 0 without a cgroup */
    int memory_fd, cpu_fd;
    int control_fds[CONTROL_COUNT]; /* -1 where there is no such file, or no right to write it */
    struct pollfd events[PROBE_EVENT_COUNT];
    struct tree tree;
    struct tree_totals walked;
    struct reuse reuse;
    struct gpus gpus;
    double next_walk_sec;
    struct counters first, last; /* at the start, and at the latest reading */
    struct reading reading;
    uint64_t bounds[BOUND_COUNT];
    uint64_t grant_bytes, protected_bytes, allowance_bytes, soft_limit_bytes, threshold_bytes, cpu_quota_usec;
    uint64_t event_count, samples, threshold_sample;
    bool was_rising;           /* the latest reading raised the peak */
    unsigned runnable_samples; /* in a row */
    int wake_tries;            /* left, for a job that may still be asleep after a hold */
};

/* Starts as the tree of processes below `root`. */
void probe_init(struct probe *probe, pid_t root, bool includes_root);
void probe_destroy(struct probe *probe);

/* Adds a cgroup's counters. Its CPU counters are used unless `outer` (which may be NULL) shares them. */
int probe_use_cgroup(struct probe *probe, const struct cgroup_place *place, const struct cgroup_place *outer,
                     enum probe_scope scope);

/* Opens the files to write in those cgroups of `place` that `outer` does not share. */
void probe_open_controls(struct probe *probe, const struct cgroup_place *place,
                         const struct cgroup_place *outer);

int probe_write(const struct probe *probe, enum control control, uint64_t value);

/* Updates `reading`. `thorough` looks at every process now, whatever that costs. */
const struct reading *probe_sample(struct probe *probe, bool thorough);

/* The cache that the job has reused so far. */
struct reuse_figure probe_reuse(const struct probe *probe);

/* The living processes of the job. */
void probe_list(const struct probe *probe, struct pid_list *pids);
bool probe_has_processes(const struct probe *probe);

/* Whether some thread of the job is running, or waiting for a CPU or a disk. */
bool probe_is_runnable(const struct probe *probe);

/* Returns how many processes there were. */
size_t probe_signal(const struct probe *probe, int signal);
void probe_kill(const struct probe *probe);
void probe_pause(struct probe *probe, bool paused);

/* For a cgroup that holds others too: whether the kernel has killed in it, for memory, since the start. */
bool probe_saw_oom_nearby(const struct probe *probe);
