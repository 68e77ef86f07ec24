/* The two sources of a job's figures: a cgroup's counters, and its processes. */
#pragma once

#include "os/cgroup.h"
#include "os/process.h"
#include <sys/resource.h>

/* counters.c */

/* Counters are not read at one instant, so a difference can come out below zero. It is then 0. */
static inline uint64_t counter_less(uint64_t from, uint64_t amount) {
    return from > amount ? from - amount : 0;
}

struct counters {
    uint64_t need_bytes, shmem_bytes, cache_bytes;
    uint64_t active_cache_bytes;
    bool has_refaults; /* older kernels do not count them */
    uint64_t refaulted_bytes;
    uint64_t usage_bytes;       /* all that is charged and resident */
    uint64_t reclaimable_bytes; /* the part of the usage that is not need */
    uint64_t peak_usage_bytes;
    uint64_t soft_limit_events; /* times the usage passed memory.high */
    uint64_t oom_kills;         /* not those that a nested job's own ceiling caused */
    double stalled_sec;         /* with every task waiting for memory */
    bool has_cpu;
    double cpu_sec;
    uint64_t cpu_periods, cpu_throttled_periods;
};

/* `cpu_fd` matters on v1 alone, and is -1 where the job has no CPU cgroup of its own. */
int counters_read(int version, int memory_fd, int cpu_fd, struct counters *counters);

/* Whether hugetlb pages count against memory limits here. Otherwise they come from a pool of their own. */
bool counters_charge_hugetlb(void);

/* The files that hold a memory cgroup's usage, and the highest that it has been. */
const char *counters_usage_file(int version);
const char *counters_peak_file(int version);

/* Opens the cgroup that the first `length` bytes of a path name, which is that cgroup or one above it. */
int counters_open_above(const char *path, size_t length);

/* Returns an eventfd for a file of a v1 cgroup, or -1. memory.oom_control ignores the threshold. */
int counters_watch_v1(int folder_fd, const char *file, uint64_t threshold_bytes);

/* tree.c */

/* What one process has done with files. */
struct process_use {
    pid_t pid;
    struct process_io io;
    uint64_t mapped_bytes;
};

struct tree {
    pid_t root;
    bool includes_root;       /* false when the root is the supervisor */
    struct pid_list excluded; /* processes, and sessions, below the root that are not the job's */
    uint64_t copy_bytes;      /* how large a child of the supervisor is before its exec; 0 if not known */
    double reaped_cpu_sec;
    uint64_t reaped_high_bytes;
    struct process_io reaped_io;
    uint64_t mapped_bytes, mapped_most_bytes; /* of files, in any one process */
    bool mapped_is_growing;
    uint64_t reaped_resident_bytes; /* the highest of any process that has ended, with its mapped files */
    struct process_use *uses;       /* at the latest measuring, children first */
    size_t use_count;
};

struct tree_totals {
    uint64_t need_bytes, shmem_bytes, mapped_bytes, shared_huge_bytes;
    uint64_t high_bytes; /* the highest need of any one process, from the kernel's marks */
    double cpu_sec;
    struct process_io io;
    pid_t largest;
    size_t processes, threads;
    bool is_runnable; /* some process's main thread is */
};

void tree_destroy(struct tree *tree);

/* Whether this process has a child, counting one that has ended and has not been waited for. */
bool tree_caller_has_children(void);

/* The living processes of the job. */
void tree_list(const struct tree *tree, struct pid_list *pids);

/* `each_page_once` walks the page tables of processes that may share memory, which is slow for large ones. */
void tree_measure(struct tree *tree, const struct pid_list *pids, bool each_page_once,
                  struct tree_totals *totals);

/* Waits for an ended child of this process, keeps what it used, and returns its wait status. */
int tree_reap(struct tree *tree, pid_t pid);
