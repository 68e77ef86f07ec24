/* A cgroup's counters, in the same terms on v1 and v2. Those that this kernel lacks are 0. */
#include "job/probe/counters.h"

#include "os/cleanup.h"
#include "os/file.h"
#include "os/folder.h"
#include <mntent.h>
#include <string.h>
#include <sys/eventfd.h>

/* The kernel charges in batches and lists with a delay, so its figures differ by a little anyway. */
#define UNLISTED_NOISE_BYTES (16 << 20)

const char *counters_usage_file(int version) {
    return version == 2 ? "memory.current" : "memory.usage_in_bytes";
}

const char *counters_peak_file(int version) {
    return version == 2 ? "memory.peak" : "memory.max_usage_in_bytes";
}

int counters_open_above(const char *path, size_t length) {
    char above[CGROUP_PATH_MAX];
    snprintf(above, sizeof above, "%.*s", (int)length, path);
    return folder_open(AT_FDCWD, above);
}

int counters_watch_v1(int folder_fd, const char *file, uint64_t threshold_bytes) {
    AUTO_CLOSE int event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    AUTO_CLOSE int file_fd = openat(folder_fd, file, O_RDONLY | O_CLOEXEC);
    int result =
        file_write(folder_fd, "cgroup.event_control", "%d %d %" PRIu64, event_fd, file_fd, threshold_bytes);
    return result < 0 ? -1 : fd_take(&event_fd);
}

static void read_throttling(const char *cpu_stat, struct counters *counters) {
    counters->cpu_periods = file_field(cpu_stat, "nr_periods");
    counters->cpu_throttled_periods = file_field(cpu_stat, "nr_throttled");
}

static void read_refaults(const char *stat, const char *key, struct counters *counters) {
    uint64_t pages = 0;
    counters->has_refaults = file_find_field(stat, key, &pages);
    counters->refaulted_bytes = pages * (uint64_t)sysconf(_SC_PAGESIZE);
}

/* A page on its way to or from swap is neither mapped nor swapped out, but it is on the kernel's lists of
 * anonymous pages. Those lists omit locked pages and include the freed parts of huge ones, so they are used
 * only while some of the job is in swap. */
static uint64_t anonymous_bytes(uint64_t mapped_bytes, uint64_t listed_bytes, uint64_t swapped_bytes) {
    uint64_t moving_bytes = swapped_bytes > 0 ? counter_less(listed_bytes, mapped_bytes) : 0;
    return mapped_bytes + moving_bytes + swapped_bytes;
}

/* v1 does not say how much of its kernel memory is reclaimable, so none of it counts as need. */
static int read_v1(int memory_fd, int cpu_fd, struct counters *counters) {
    char text[4096];
    ssize_t length = file_read(memory_fd, "memory.stat", text, sizeof text);
    if (length < 0)
        return (int)length;
    *counters = (struct counters){.shmem_bytes = file_field(text, "total_shmem")};
    uint64_t listed_bytes = file_field(text, "total_active_anon") + file_field(text, "total_inactive_anon"),
             cpu_nsec;
    counters->need_bytes = anonymous_bytes(file_field(text, "total_rss") + counters->shmem_bytes,
                                           listed_bytes, file_field(text, "total_swap"));
    counters->cache_bytes = counter_less(file_field(text, "total_cache"), counters->shmem_bytes);
    counters->active_cache_bytes = file_field(text, "total_active_file");
    read_refaults(text, "total_workingset_refault_file", counters);
    file_read_number(memory_fd, "memory.usage_in_bytes", &counters->usage_bytes);
    uint64_t kernel_bytes = 0;
    file_read_number(memory_fd, "memory.kmem.usage_in_bytes", &kernel_bytes);
    counters->reclaimable_bytes = counters->cache_bytes + kernel_bytes;
    file_read(memory_fd, "memory.oom_control", text, sizeof text);
    counters->oom_kills = file_field(text, "oom_kill");
    if (cpu_fd < 0)
        return 0;
    file_read(cpu_fd, "cpu.stat", text, sizeof text);
    read_throttling(text, counters);
    counters->has_cpu = file_read_number(cpu_fd, "cpuacct.usage", &cpu_nsec) == 0;
    counters->cpu_sec = counters->has_cpu ? (double)cpu_nsec / 1e9 : 0;
    return 0;
}

static uint64_t unreclaimable_kernel_bytes(const char *stat) {
    uint64_t kernel_bytes;
    if (file_find_field(stat, "kernel", &kernel_bytes)) /* since Linux 5.18 */
        return counter_less(kernel_bytes, file_field(stat, "slab_reclaimable"));
    return file_field(stat, "kernel_stack") + file_field(stat, "pagetables") + file_field(stat, "percpu") +
           file_field(stat, "slab_unreclaimable");
}

bool counters_charge_hugetlb(void) {
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    bool is_charged = false;
    for (const struct mntent *mount; mounts && !is_charged && (mount = getmntent(mounts));)
        is_charged = hasmntopt(mount, "memory_hugetlb_accounting");
    if (mounts)
        endmntent(mounts);
    return is_charged;
}

/* From Linux 6.7 to 6.12, hugetlb pages are charged but have no line in memory.stat. They are then the usage
 * that no line accounts for. */
static uint64_t hugetlb_bytes(const char *stat, uint64_t usage_bytes) {
    uint64_t bytes;
    if (file_find_field(stat, "hugetlb", &bytes))
        return bytes;
    bytes = counter_less(usage_bytes, file_field(stat, "anon") + file_field(stat, "file") +
                                          file_field(stat, "kernel") + file_field(stat, "sock") +
                                          file_field(stat, "swapcached"));
    return bytes >= UNLISTED_NOISE_BYTES && counters_charge_hugetlb() ? bytes : 0;
}

static void read_events_v2(int folder_fd, struct counters *counters) {
    char all[512], local[512];
    file_read(folder_fd, "memory.events", all, sizeof all);
    const char *own = file_read(folder_fd, "memory.events.local", local, sizeof local) > 0 ? local : all;
    counters->soft_limit_events = file_field(own, "high");
    counters->oom_kills = file_field(file_field(own, "oom") > 0 ? all : own, "oom_kill");
    file_read(folder_fd, "memory.pressure", all, sizeof all);
    const char *full = strstr(all, "full "), *total = full ? strstr(full, "total=") : NULL;
    counters->stalled_sec = total ? strtod(total + strlen("total="), NULL) / 1e6 : 0;
}

static int read_v2(int folder_fd, struct counters *counters) {
    char text[8192];
    ssize_t length = file_read(folder_fd, "memory.stat", text, sizeof text);
    if (length < 0)
        return (int)length;
    *counters = (struct counters){.shmem_bytes = file_field(text, "shmem")};
    uint64_t swap_bytes = 0, cpu_usec = 0;
    uint64_t listed_bytes = file_field(text, "active_anon") + file_field(text, "inactive_anon");
    file_read_number(folder_fd, "memory.swap.current", &swap_bytes);
    counters->need_bytes = anonymous_bytes(file_field(text, "anon") + counters->shmem_bytes, listed_bytes,
                                           counter_less(swap_bytes, file_field(text, "swapcached"))) +
                           file_field(text, "sock") + unreclaimable_kernel_bytes(text);
    counters->cache_bytes = counter_less(file_field(text, "file"), counters->shmem_bytes);
    counters->active_cache_bytes = file_field(text, "active_file");
    read_refaults(text, "workingset_refault_file", counters);

    file_read_number(folder_fd, "memory.current", &counters->usage_bytes);
    counters->need_bytes += hugetlb_bytes(text, counters->usage_bytes);
    counters->reclaimable_bytes = counters->cache_bytes + file_field(text, "slab_reclaimable");
    read_events_v2(folder_fd, counters);
    file_read(folder_fd, "cpu.stat", text, sizeof text);
    read_throttling(text, counters);
    counters->has_cpu = file_find_field(text, "usage_usec", &cpu_usec);
    counters->cpu_sec = (double)cpu_usec / 1e6;
    return 0;
}

/* The peak is read first. Otherwise cache that came between the two reads would pass for a spike of need. */
int counters_read(int version, int memory_fd, int cpu_fd, struct counters *counters) {
    uint64_t peak_bytes = 0;
    file_read_number(memory_fd, counters_peak_file(version), &peak_bytes);
    int result = version == 2 ? read_v2(memory_fd, counters) : read_v1(memory_fd, cpu_fd, counters);
    if (result == 0)
        counters->peak_usage_bytes = peak_bytes;
    return result;
}
