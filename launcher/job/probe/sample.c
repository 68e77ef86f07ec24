/* Turns counters and process totals into one reading, with the peaks that fell between samples. */
#include "job/probe/probe.h"

#include "os/cleanup.h"
#include "os/clock.h"
#include "text/units.h"
#include <sys/param.h>

/* Where counters give the memory, the walk over the processes adds only I/O, and gets this share of a core.
 */
#define WALK_SHARE 0.0003
/* So few are walked at every sample. A Slurm job with a step has six besides its own. */
#define CHEAP_WALK_PROCESSES 14

/* The kernel charges in batches, so its marks run a little ahead of what was really used. */
#define MARK_NOISE_BYTES (2 * MIB)
/* With more cache than this, a job at its soft limit is not held: the kernel drops the cache. */
#define HELD_CACHE_BYTES (8 * MIB)

/* Ancestors, such as the job script's shell, only wait for the supervisor, so they do not count as others. */
static bool is_ancestor(pid_t pid) {
    struct process_stat stat = {.parent = getpid()};
    while (stat.parent > 1 && stat.parent != pid)
        if (process_stat_read(stat.parent, &stat) < 0)
            return false;
    return stat.parent == pid;
}

static bool is_alone(const struct probe *probe) {
    CLEANUP(pid_list_free) struct pid_list everyone = {0}, job = {0};
    if (hierarchy_list_processes(probe->memory_fd, &everyone) < 0)
        return false;
    tree_list(&probe->tree, &job);
    for (size_t i = 0; i < everyone.count; i++) {
        pid_t pid = everyone.pids[i];
        struct process_stat stat;
        if (pid_list_has(&job, pid) || pid_list_has(&probe->tree.excluded, pid) || is_ancestor(pid))
            continue;
        if (process_stat_read(pid, &stat) == 0 && !process_has_ended(&stat) &&
            !pid_list_has(&probe->tree.excluded, stat.session))
            return false;
    }
    return true;
}

static void walk(struct probe *probe, struct tree_totals *totals) {
    CLEANUP(pid_list_free) struct pid_list pids = {0};
    probe_list(probe, &pids);
    tree_measure(&probe->tree, &pids, probe->scope == SCOPE_TREE, totals);
}

static bool walk_if_due(struct probe *probe, bool thorough) {
    double now_sec = clock_monotonic_sec(), cost_sec = -clock_thread_sec();
    if (!thorough && probe->scope != SCOPE_TREE && now_sec < probe->next_walk_sec)
        return false;
    if (probe->scope == SCOPE_ENCLOSING && !is_alone(probe))
        probe->scope = SCOPE_TREE;
    walk(probe, &probe->walked);
    reuse_follow_processes(&probe->reuse, &probe->tree, now_sec);
    cost_sec += clock_thread_sec();
    probe->next_walk_sec =
        probe->walked.processes > CHEAP_WALK_PROCESSES ? now_sec + cost_sec / WALK_SHARE : 0;
    return true;
}

/* Shares of a page shift as processes come and go during a walk, so a jump is measured twice. */
static uint64_t read_tree(struct probe *probe) {
    struct tree_totals *totals = &probe->walked, again;
    if (totals->processes > 1 && totals->need_bytes > probe->reading.peak_bytes * 1.1) {
        walk(probe, &again);
        totals->need_bytes = MIN(totals->need_bytes, again.need_bytes);
    }
    probe->reading.need_bytes = totals->need_bytes;
    probe->reading.shmem_bytes = totals->shmem_bytes;
    probe->reading.cache_bytes = totals->mapped_bytes;
    return totals->high_bytes;
}

/* The cgroup's mark counts cache. Cache can have risen by no more than the disk traffic since the last
 * reading, which gives a floor for the need; the processes' own marks give another, where they fit under the
 * cgroup's. */
static uint64_t estimate_spike(const struct probe *probe, const struct counters *now, bool walked) {
    if (now->peak_usage_bytes == 0)
        return probe->walked.high_bytes;
    uint64_t peak_bytes = counter_less(now->peak_usage_bytes, probe->first.need_bytes);
    if (now->peak_usage_bytes == probe->last.peak_usage_bytes)
        return MIN(probe->walked.high_bytes,
                   counter_less(peak_bytes, MIN(now->reclaimable_bytes, probe->tree.mapped_most_bytes)));
    uint64_t seen_cache_bytes = MAX(now->reclaimable_bytes, probe->last.reclaimable_bytes);
    uint64_t disk_bytes = counter_less(probe->walked.io.disk_bytes, probe->reading.io.disk_bytes);
    uint64_t most_cache_bytes = MAX(seen_cache_bytes, probe->last.reclaimable_bytes + disk_bytes);
    uint64_t by_processes = MIN(probe->walked.high_bytes, counter_less(peak_bytes, seen_cache_bytes));
    return MAX(by_processes, walked ? counter_less(peak_bytes, most_cache_bytes) : 0);
}

static void read_pressure(struct probe *probe, const struct counters *now) {
    struct reading *reading = &probe->reading;
    uint64_t periods = counter_less(now->cpu_periods, probe->last.cpu_periods);
    uint64_t throttled = counter_less(now->cpu_throttled_periods, probe->last.cpu_throttled_periods);
    reading->pressure.throttled_share = periods ? (double)throttled / (double)periods : 0;
    reading->pressure.held = probe->soft_limit_bytes != UNLIMITED &&
                             now->soft_limit_events > probe->last.soft_limit_events &&
                             now->need_bytes + HELD_CACHE_BYTES > probe->soft_limit_bytes;
    if (reading->pressure.held || probe->wake_tries > 0)
        reading->held_sec += MAX(now->stalled_sec - probe->last.stalled_sec, 0);
}

static uint64_t read_cgroup(struct probe *probe, const struct counters *now, bool walked) {
    struct reading *reading = &probe->reading;
    reading->need_bytes = counter_less(now->need_bytes, probe->first.need_bytes);
    reading->shmem_bytes = counter_less(now->shmem_bytes, probe->first.shmem_bytes);
    reading->cache_bytes = counter_less(now->cache_bytes, probe->first.cache_bytes);
    reading->refaulted_bytes = counter_less(now->refaulted_bytes, probe->first.refaulted_bytes);
    reuse_follow_cgroup(&probe->reuse, reading->cache_bytes,
                        counter_less(now->active_cache_bytes, probe->first.active_cache_bytes));
    reading->oom_kills = counter_less(now->oom_kills, probe->first.oom_kills);
    if (probe->scope == SCOPE_CGROUP || now->peak_usage_bytes > probe->first.peak_usage_bytes)
        reading->kernel_peak_bytes = now->peak_usage_bytes;
    if (now->has_cpu && probe->scope == SCOPE_CGROUP) {
        reading->cpu_sec = now->cpu_sec - probe->first.cpu_sec;
        reading->cpu_is_fresh = true;
    }
    read_pressure(probe, now);
    uint64_t spike_bytes = estimate_spike(probe, now, walked);
    probe->last = *now;
    return spike_bytes;
}

/* A peak that only one sample saw, on the way up, was probably not the top. A cgroup's mark then counts in
 * full. */
static void update_peak(struct probe *probe, uint64_t spike_bytes) {
    struct reading *reading = &probe->reading;
    bool missed_top =
        probe->was_rising && probe->scope == SCOPE_CGROUP && reading->need_bytes < reading->peak_bytes / 2;
    probe->was_rising = reading->need_bytes > reading->peak_bytes + MARK_NOISE_BYTES;
    reading->recent_peak_bytes = reading->need_bytes;
    if (reading->need_bytes > reading->peak_bytes) {
        reading->peak_bytes = reading->need_bytes;
        reading->peak_is_estimate = false;
    }
    uint64_t noise_bytes = reading->peak_bytes > MARK_NOISE_BYTES / 8 ? MARK_NOISE_BYTES : 0;
    if (spike_bytes > reading->peak_bytes + (missed_top ? 0 : reading->peak_bytes / 100 + noise_bytes)) {
        reading->peak_is_estimate |= spike_bytes > reading->peak_bytes * 1.1;
        reading->peak_bytes = reading->recent_peak_bytes = spike_bytes;
    }
}

const struct reading *probe_sample(struct probe *probe, bool thorough) {
    struct reading *reading = &probe->reading;
    struct counters now;
    bool counted = probe->scope != SCOPE_TREE &&
                   counters_read(probe->version, probe->memory_fd, probe->cpu_fd, &now) == 0;
    /* A held job waits for this reading, so it gets only what the raise needs. */
    bool is_held =
        counted && !thorough && now.soft_limit_events > probe->last.soft_limit_events && now.has_cpu;
    /* Only the processes can show whether refaults come from reuse. */
    bool has_refaulted = counted && now.refaulted_bytes > probe->last.refaulted_bytes + MIB;
    bool walked = !is_held && walk_if_due(probe, thorough || has_refaulted);
    probe->samples++;
    reading->pressure = (struct hr_pressure){0};
    reading->cpu_is_fresh = walked;
    reading->cpu_sec = MAX(reading->cpu_sec, probe->walked.cpu_sec);
    reading->largest = probe->walked.largest;
    update_peak(probe,
                counted && probe->scope != SCOPE_TREE ? read_cgroup(probe, &now, walked) : read_tree(probe));
    reading->io.read_bytes = MAX(reading->io.read_bytes, probe->walked.io.read_bytes);
    reading->io.written_bytes = MAX(reading->io.written_bytes, probe->walked.io.written_bytes);
    reading->io.disk_bytes = probe->walked.io.disk_bytes;
    probe_sample_further(probe);
    return reading;
}

/* A process's own mark counts its mapped files, so what need does not explain of it was mapped. */
struct reuse_figure probe_reuse(const struct probe *probe) {
    uint64_t mapped_bytes = counter_less(probe->tree.reaped_resident_bytes, probe->reading.peak_bytes);
    bool was_seen = mapped_bytes < probe->tree.mapped_most_bytes + NOTABLE_CACHE_BYTES;
    return reuse_figure(&probe->reuse, was_seen ? 0 : mapped_bytes);
}
