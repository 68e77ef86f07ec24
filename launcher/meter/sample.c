/* Turns counters and process totals into one reading, with the peaks that fell between samples. */
#include "meter/meter.h"

#include "os/cleanup.h"
#include "os/clock.h"
#include "text/units.h"
#include <sys/param.h>

/* Where counters give the memory, the walk over the processes adds only I/O, and gets this share of a core.
 */
#define WALK_SHARE 0.0003
#define CHEAP_WALK_PROCESSES 8

/* The kernel charges in batches, so its marks run a little ahead of what was really used. */
#define MARK_NOISE_BYTES (2 * MIB)
/* With more cache than this, a job at its soft limit is not held: the kernel drops the cache. */
#define HELD_CACHE_BYTES (8 * MIB)

/* The job's shell, and whatever else started the supervisor, only waits. */
static bool is_ancestor(pid_t pid) {
    struct process_stat stat = {.parent = getpid()};
    while (stat.parent > 1 && stat.parent != pid)
        if (process_stat_read(stat.parent, &stat) < 0)
            return false;
    return stat.parent == pid;
}

static bool is_alone(const struct meter *meter) {
    CLEANUP(pid_list_free) struct pid_list everyone = {0}, job = {0};
    if (hierarchy_list_processes(meter->memory_fd, &everyone) < 0)
        return false;
    tree_list(&meter->tree, &job);
    for (size_t i = 0; i < everyone.count; i++) {
        pid_t pid = everyone.pids[i];
        struct process_stat stat;
        if (pid_list_has(&job, pid) || pid_list_has(&meter->tree.excluded, pid) || is_ancestor(pid))
            continue;
        if (process_stat_read(pid, &stat) == 0 && !process_has_ended(&stat) &&
            !pid_list_has(&meter->tree.excluded, stat.session))
            return false;
    }
    return true;
}

static void walk(struct meter *meter, struct tree_totals *totals) {
    CLEANUP(pid_list_free) struct pid_list pids = {0};
    meter_list(meter, &pids);
    tree_measure(&meter->tree, &pids, meter->scope == SCOPE_TREE, totals);
}

static bool walk_if_due(struct meter *meter, bool thorough) {
    double now_sec = clock_monotonic_sec(), cost_sec = -clock_thread_sec();
    if (!thorough && meter->scope != SCOPE_TREE && now_sec < meter->next_walk_sec)
        return false;
    if (meter->scope == SCOPE_ENCLOSING && !is_alone(meter))
        meter->scope = SCOPE_TREE;
    walk(meter, &meter->walked);
    cost_sec += clock_thread_sec();
    meter->next_walk_sec =
        meter->walked.processes > CHEAP_WALK_PROCESSES ? now_sec + cost_sec / WALK_SHARE : 0;
    return true;
}

/* Shares of a page shift as processes come and go during a walk, so a jump is measured twice. */
static uint64_t read_tree(struct meter *meter) {
    struct tree_totals *totals = &meter->walked, again;
    if (totals->processes > 1 && totals->need_bytes > meter->reading.peak_bytes * 1.1) {
        walk(meter, &again);
        totals->need_bytes = MIN(totals->need_bytes, again.need_bytes);
    }
    meter->reading.need_bytes = totals->need_bytes;
    meter->reading.shmem_bytes = totals->shmem_bytes;
    meter->reading.cache_bytes = totals->mapped_bytes;
    return totals->high_bytes;
}

/* The cgroup's mark counts cache. Cache can have risen by no more than the disk traffic since the last
 * reading, which gives a floor for the need; the processes' own marks give another, where they fit under the
 * cgroup's. */
static uint64_t estimate_spike(const struct meter *meter, const struct counters *now, bool walked) {
    if (now->peak_usage_bytes == 0)
        return meter->walked.high_bytes;
    uint64_t peak_bytes = counter_less(now->peak_usage_bytes, meter->first.need_bytes);
    if (now->peak_usage_bytes == meter->last.peak_usage_bytes)
        return MIN(meter->walked.high_bytes,
                   counter_less(peak_bytes, MIN(now->reclaimable_bytes, meter->tree.mapped_most_bytes)));
    uint64_t seen_cache_bytes = MAX(now->reclaimable_bytes, meter->last.reclaimable_bytes);
    uint64_t disk_bytes = counter_less(meter->walked.io.disk_bytes, meter->reading.io.disk_bytes);
    uint64_t most_cache_bytes = MAX(seen_cache_bytes, meter->last.reclaimable_bytes + disk_bytes);
    uint64_t by_processes = MIN(meter->walked.high_bytes, counter_less(peak_bytes, seen_cache_bytes));
    return MAX(by_processes, walked ? counter_less(peak_bytes, most_cache_bytes) : 0);
}

static void read_pressure(struct meter *meter, const struct counters *now) {
    struct reading *reading = &meter->reading;
    uint64_t periods = counter_less(now->cpu_periods, meter->last.cpu_periods);
    uint64_t throttled = counter_less(now->cpu_throttled_periods, meter->last.cpu_throttled_periods);
    reading->pressure.throttled_share = periods ? (double)throttled / (double)periods : 0;
    reading->pressure.held = meter->brake_bytes != UNLIMITED &&
                             now->brake_events > meter->last.brake_events &&
                             now->need_bytes + HELD_CACHE_BYTES > meter->brake_bytes;
    if (reading->pressure.held || meter->wake_tries > 0)
        reading->held_sec += MAX(now->stalled_sec - meter->last.stalled_sec, 0);
}

static uint64_t read_cgroup(struct meter *meter, const struct counters *now, bool walked) {
    struct reading *reading = &meter->reading;
    reading->need_bytes = counter_less(now->need_bytes, meter->first.need_bytes);
    reading->shmem_bytes = counter_less(now->shmem_bytes, meter->first.shmem_bytes);
    reading->cache_bytes = counter_less(now->cache_bytes, meter->first.cache_bytes);
    reading->oom_kills = counter_less(now->oom_kills, meter->first.oom_kills);
    if (meter->scope == SCOPE_CGROUP || now->peak_usage_bytes > meter->first.peak_usage_bytes)
        reading->kernel_peak_bytes = now->peak_usage_bytes;
    if (now->has_cpu && meter->scope == SCOPE_CGROUP) {
        reading->cpu_sec = now->cpu_sec - meter->first.cpu_sec;
        reading->cpu_is_fresh = true;
    }
    read_pressure(meter, now);
    uint64_t spike_bytes = estimate_spike(meter, now, walked);
    meter->last = *now;
    return spike_bytes;
}

static void update_peak(struct reading *reading, uint64_t spike_bytes) {
    reading->recent_peak_bytes = reading->need_bytes;
    if (reading->need_bytes > reading->peak_bytes) {
        reading->peak_bytes = reading->need_bytes;
        reading->peak_is_estimate = false;
    }
    uint64_t noise_bytes = reading->peak_bytes > MARK_NOISE_BYTES / 8 ? MARK_NOISE_BYTES : 0;
    if (spike_bytes > reading->peak_bytes + reading->peak_bytes / 100 + noise_bytes) {
        reading->peak_is_estimate |= spike_bytes > reading->peak_bytes * 1.1;
        reading->peak_bytes = reading->recent_peak_bytes = spike_bytes;
    }
}

const struct reading *meter_sample(struct meter *meter, bool thorough) {
    struct reading *reading = &meter->reading;
    struct counters now;
    bool counted = meter->scope != SCOPE_TREE &&
                   counters_read(meter->version, meter->memory_fd, meter->cpu_fd, &now) == 0;
    /* A held job waits for this reading, so it gets only what the raise needs. */
    bool braked = counted && !thorough && now.brake_events > meter->last.brake_events && now.has_cpu;
    bool walked = !braked && walk_if_due(meter, thorough);
    meter->samples++;
    reading->pressure = (struct hr_pressure){0};
    reading->cpu_is_fresh = walked;
    reading->cpu_sec = MAX(reading->cpu_sec, meter->walked.cpu_sec);
    reading->largest = meter->walked.largest;
    update_peak(reading,
                counted && meter->scope != SCOPE_TREE ? read_cgroup(meter, &now, walked) : read_tree(meter));
    reading->io.read_bytes = MAX(reading->io.read_bytes, meter->walked.io.read_bytes);
    reading->io.written_bytes = MAX(reading->io.written_bytes, meter->walked.io.written_bytes);
    reading->io.disk_bytes = meter->walked.io.disk_bytes;
    return reading;
}
