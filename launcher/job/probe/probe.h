/* One way to measure, limit, pause and end a job, whether it has a cgroup (v1 or v2) or is just a process
 * tree. */
#pragma once

#include "job/probe/gpus.h"
#include "job/probe/reuse.h"
#include "os/cgroup.h"
#include "text/message.h"
#include <headroom/output.h>
#include <headroom/predictor.h>
#include <poll.h>

/* probe.c */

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
    unsigned runnable_samples; /* samples in a row at which an idle job was waiting for a CPU or a disk */
    int wake_tries;            /* attempts left to wake a job that may be asleep after a hold */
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

/* For a cgroup that holds other processes too: whether it has had an OOM kill since the job started. */
bool probe_saw_oom_nearby(const struct probe *probe);

/* soft_limits.c */

/* Sets the hard limits once, before the job starts. They never move: runtimes size their heaps from them, and
 * on v2 lowering one kills. Returns a bit for each control that could not be set. */
unsigned probe_set_bounds(struct probe *probe, const uint64_t bounds[BOUND_COUNT]);

/* Neither of the kernel's controls for a memory grant slows a job: they only steer reclaim. */
void soft_limits_apply(struct probe *probe, const struct hr_grant *grant);

/* On v2, has the kernel hold a running job if it passes `room_bytes`, which may be INFINITY. */
void soft_limits_set_room(struct probe *probe, double room_bytes);

/* Leaves the job under its hard limits alone, so that nothing slows, throttles or freezes it. */
void soft_limits_lift(struct probe *probe);

/* Makes the probe's `events` ready for a poll, and returns for how much of `sleep_sec` that may last. Arming
 * v1's threshold takes milliseconds, so that waits for a sleep long enough to need it. */
double wakeups_prepare(struct probe *probe, double sleep_sec, double age_sec);

/* Acknowledges the events that a poll found. Returns whether a sample is called for. `is_early` says that
 * none is due anyway. */
bool wakeups_check(struct probe *probe, bool is_early);

/* output.c */

#define MAX_OTHER_WRITERS 16

/* For telling whether a process outside the job may have written a file's new text. Starts as {0}. */
struct other_writers {
    pid_t pids[MAX_OTHER_WRITERS]; /* outside the job, with the file as their stdout or stderr */
    uint64_t written_bytes;        /* by those so far, to any file */
    double search_due_sec;
    uint64_t explained_bytes; /* of the file's growth, what the job's own writes have accounted for */
    uint64_t job_bytes[2];    /* all that the job had written at the last reading, and at the one before */
    unsigned streak;          /* how many pieces of new text in a row may have been another's */
};

struct output_file {
    uint64_t device, inode;        /* an inode of 0 marks a free slot */
    char link[48];                 /* a descriptor in /proc, which follows a rename; may be empty */
    char *path;                    /* which outlasts the job; may be NULL */
    uint64_t first_offset, offset; /* where the job's text begins, and how far it has been read */
    double modified_sec;           /* since the epoch */
    double read_sec, grown_sec;    /* on the job's clock */
    double credit_bytes;           /* how much may be read now */
    bool is_named;                 /* by --progress, so its text counts whoever writes it */
    struct other_writers others;
};

/* Zeroed, it reads nothing. */
struct output_probe {
    bool is_on;
    const char *log_path;
    double start_sec; /* the job's, since the epoch */
    struct output_file files[HR_MAX_STREAMS];
    double next_search_sec, next_read_sec;
    pid_t searched_pid;
    bool has_ended; /* set by the caller before the last reading */
};

/* For a job that has not started, and will have this process's stdout and stderr. What those and the log hold
 * by now is not the job's. */
void output_probe_skip_existing(struct output_probe *output);

/* Gives the tracker the new text, within a budget. Only the files of this user's processes are read. */
void output_probe_read(struct output_probe *output, const struct probe *probe, double now_sec,
                       struct hr_tracker *tracker);

/* Searches the end of each file, once the job has ended. */
bool output_probe_find_error(const struct output_probe *output, struct hr_memory_error *error);

void output_probe_destroy(struct output_probe *output);
