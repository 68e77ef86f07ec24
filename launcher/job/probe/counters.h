/* A cgroup's counters, in the same terms on v1 and v2. A file that this kernel lacks leaves its fields at 0.
 */
#pragma once

#include "os/cgroup.h"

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
