/* Takes a job's samples from its cgroup or its processes, and signals those processes. */
#include "job/probe/probe.h"

#include "os/cleanup.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/folder.h"
#include "text/units.h"
#include <errno.h>
#include <math.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>

/* A job that forks as fast as it is signalled may take several passes. */
#define MAX_SIGNAL_PASSES 20
/* Looking at more threads than this would cost more than the rest of a sample many times over. */
#define MAX_THREADS_SEEN 128

/* With a cgroup's counters, the walk over the processes adds only I/O, so it gets this share of a core.
 */
#define WALK_SHARE 0.0003
/* Up to this many processes are walked at every sample. A Slurm job with a step has six besides its own. */
#define CHEAP_WALK_PROCESSES 14

/* The kernel charges in batches, so its marks run a little ahead of what was really used. */
#define MARK_NOISE_BYTES (2 * MIB)
/* With more cache than this, a job at its soft limit is not held: the kernel drops the cache. */
#define HELD_CACHE_BYTES (8 * MIB)

void probe_init(struct probe *probe, pid_t root, bool includes_root) {
    *probe = (struct probe){.memory_fd = -1,
                            .cpu_fd = -1,
                            .tree = {.root = root, .includes_root = includes_root},
                            .soft_limit_bytes = UNLIMITED,
                            .cpu_quota_usec = UNLIMITED};
    for (int i = 0; i < CONTROL_COUNT; i++)
        probe->control_fds[i] = -1;
    for (int i = 0; i < PROBE_EVENT_COUNT; i++)
        probe->events[i].fd = -1;
    for (int i = 0; i < BOUND_COUNT; i++)
        probe->bounds[i] = UNLIMITED;
}

void probe_destroy(struct probe *probe) {
    fd_close(&probe->memory_fd);
    fd_close(&probe->cpu_fd);
    for (int i = 0; i < CONTROL_COUNT; i++)
        fd_close(&probe->control_fds[i]);
    for (int i = 0; i < PROBE_EVENT_COUNT; i++)
        fd_close(&probe->events[i].fd);
    tree_destroy(&probe->tree);
    file_use_destroy(&probe->reuse.files);
    gpus_stop(&probe->gpus);
}

static int open_own_folder(const struct cgroup_place *place, const struct cgroup_place *outer,
                           enum controller controller) {
    const char *path = place->in[controller].path;
    if (outer && strcmp(path, outer->in[controller].path) == 0)
        return -1;
    return folder_open(AT_FDCWD, path);
}

int probe_use_cgroup(struct probe *probe, const struct cgroup_place *place, const struct cgroup_place *outer,
                     enum probe_scope scope) {
    AUTO_CLOSE int memory_fd = open_own_folder(place, NULL, CONTROLLER_MEMORY);
    AUTO_CLOSE int cpu_fd = open_own_folder(place, outer, CONTROLLER_CPU);
    int result = counters_read(place->version, memory_fd, cpu_fd, &probe->first);
    if (result < 0)
        return result;
    probe->last = probe->first;
    if (scope == SCOPE_CGROUP)
        probe->first.need_bytes = 0;
    probe->scope = scope;
    probe->version = place->version;
    probe->memory_fd = fd_take(&memory_fd);
    probe->cpu_fd = fd_take(&cpu_fd);
    return 0;
}

void probe_open_controls(struct probe *probe, const struct cgroup_place *place,
                         const struct cgroup_place *outer) {
    for (int i = 0; i < CONTROL_COUNT; i++) {
        AUTO_CLOSE int folder_fd = open_own_folder(place, outer, controls[i].controller);
        probe->control_fds[i] = openat(folder_fd, control_file(place->version, i), O_WRONLY | O_CLOEXEC);
    }
}

int probe_write(const struct probe *probe, enum control control, uint64_t value) {
    if (probe->control_fds[control] < 0)
        return -ENOTSUP;
    return file_rewrite(probe->control_fds[control], "%s",
                        control_format(probe->version, control, value).text);
}

void probe_list(const struct probe *probe, struct pid_list *pids) {
    if (probe->scope == SCOPE_CGROUP)
        hierarchy_list_processes(probe->memory_fd, pids);
    else
        tree_list(&probe->tree, pids);
}

bool probe_has_processes(const struct probe *probe) {
    CLEANUP(pid_list_free) struct pid_list pids = {0};
    probe_list(probe, &pids);
    return pids.count > 0;
}

bool probe_is_runnable(const struct probe *probe) {
    const struct tree_totals *walked = &probe->walked;
    if (walked->is_runnable || walked->threads <= walked->processes || walked->threads > MAX_THREADS_SEEN)
        return walked->is_runnable;
    CLEANUP(pid_list_free) struct pid_list pids = {0}, threads = {0};
    probe_list(probe, &pids);
    for (size_t i = 0; i < pids.count; i++)
        process_list_threads(pids.pids[i], &threads);
    struct process_stat stat;
    for (size_t i = 0; i < threads.count; i++)
        if (process_stat_read(threads.pids[i], &stat) == 0 && process_is_runnable(&stat))
            return true;
    return false;
}

size_t probe_signal(const struct probe *probe, int signal) {
    CLEANUP(pid_list_free) struct pid_list pids = {0};
    probe_list(probe, &pids);
    for (size_t i = 0; i < pids.count; i++)
        kill(pids.pids[i], signal);
    return pids.count;
}

/* Stopped processes fork no more, so the passes end once their number stands still. */
static void stop_all(const struct probe *probe) {
    size_t before = 0;
    for (int pass = 0; pass < MAX_SIGNAL_PASSES; pass++) {
        size_t stopped = probe_signal(probe, SIGSTOP);
        if (stopped == before)
            return;
        before = stopped;
    }
}

void probe_pause(struct probe *probe, bool paused) {
    probe->wake_tries = 0;
    if (probe_write(probe, CONTROL_FREEZE, paused) == 0)
        return;
    if (paused)
        stop_all(probe);
    else
        probe_signal(probe, SIGCONT);
}

void probe_kill(const struct probe *probe) {
    if (probe_write(probe, CONTROL_KILL, 1) == 0)
        return;
    if (probe_write(probe, CONTROL_FREEZE, true) < 0)
        stop_all(probe);
    probe_signal(probe, SIGKILL);
    /* On v1 a frozen process does not die until it is thawed. */
    probe_write(probe, CONTROL_FREEZE, false);
}

bool probe_saw_oom_nearby(const struct probe *probe) {
    struct counters now;
    return probe->version && counters_read(probe->version, probe->memory_fd, -1, &now) == 0 &&
           now.oom_kills > probe->first.oom_kills;
}

static void add_use(struct reading *reading, struct use use) {
    if (reading->use_count < COUNT_OF(reading->uses))
        reading->uses[reading->use_count++] = use;
}

/* The capacity is what the fullest device holds, plus the free memory of the device that has least. */
static void add_gpu_period(const struct gpus *gpus, const struct gpu_period *period,
                           struct reading *reading) {
    double capacity = fmax(period->fullest_bytes + period->room_bytes, 0);
    for (uint32_t i = 0; i < gpus->count || i == 0; i++) {
        if (gpus->has_memory)
            add_use(reading, (struct use){HR_GPU_MEMORY, i, period->bytes[i], capacity});
        if (!gpus->lacks_busy)
            add_use(reading, (struct use){HR_GPU, i, period->busy_sec[i] / period->span_sec});
    }
    if (!gpus->lacks_busy)
        add_use(reading, (struct use){HR_GPU_TIME, 0, gpus->busy_sec});
}

static void read_gpus(struct probe *probe) {
    struct gpu_period period;
    if (gpus_read(&probe->gpus, &period)) {
        CLEANUP(pid_list_free) struct pid_list pids = {0};
        probe_list(probe, &pids);
        gpus_look(&probe->gpus, &pids, &probe->tree.excluded);
    }
    if (period.span_sec > 0)
        add_gpu_period(&probe->gpus, &period, &probe->reading);
}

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

/* Estimates the highest need since the last reading. The cgroup's high-water mark includes cache, which can
 * have risen by no more than the disk traffic. Taking that off gives one lower bound. The processes' own
 * marks give another, as far as they fit under the cgroup's. */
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

/* A spike must clear the peak by more than the kernel's noise. That margin is dropped if the last sample
 * caught the job on its way up and this one finds it fallen, since the top was then missed. */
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
    /* A job that the kernel holds is waiting for this reading, so its processes are not walked. */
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
    reading->use_count = 0;
    /* Threads count as processes, as they do against pids.max. */
    if (probe->walked.threads > 0)
        add_use(reading, (struct use){HR_PROCESSES, .value = (double)probe->walked.threads});
    read_gpus(probe);
    return reading;
}

/* A process's high-water mark includes its mapped files. So the part of it that is above the peak need was
 * mapped. */
struct reuse_figure probe_reuse(const struct probe *probe) {
    uint64_t mapped_bytes = counter_less(probe->tree.reaped_resident_bytes, probe->reading.peak_bytes);
    bool was_seen = mapped_bytes < probe->tree.mapped_most_bytes + NOTABLE_CACHE_BYTES;
    return reuse_figure(&probe->reuse, was_seen ? 0 : mapped_bytes);
}
