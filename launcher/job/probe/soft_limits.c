/* Writes limits and grants to a job's own cgroup, and has the kernel wake the monitor when the job nears its
 * grant or runs out of memory. A job without a cgroup of its own is left as it is.
 *
 * v1's oom_kill_disable would hold a job exactly at its limit, but it is never set: it makes system calls
 * fail. */
#include "job/probe/probe.h"

#include "os/cleanup.h"
#include "os/file.h"
#include "text/units.h"
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/syscall.h>

/* A job that the pool lets run can always take this much more. */
#define LEAST_ROOM_BYTES (16 * MIB)
#define LEAST_CPU_QUOTA_USEC 1000
#define WAKE_TRIES 10

#define THRESHOLD_SLEEP_SEC 0.1
#define LONGEST_LOOK_GAP_SEC 1.0

/* With more threads than this, the first could have moved on before the last is looked at. */
#define MAX_THREADS 256
#define NOT_IN_A_CALL (-1)

/* Calls that ignore a freeze, or that the kernel restarts after one. */
static const long undisturbed_calls[] = {
    NOT_IN_A_CALL,     SYS_mmap,
    SYS_brk,           SYS_mlock,
    SYS_mlockall,      SYS_wait4,
    SYS_waitid,        SYS_futex,
    SYS_ppoll,         SYS_pselect6,
    SYS_rt_sigsuspend, SYS_clock_nanosleep,
    SYS_nanosleep,     SYS_restart_syscall,
#ifdef SYS_poll
    SYS_poll,          SYS_select,
    SYS_pause,
#endif
};

static bool is_undisturbed(pid_t thread) {
    char text[256], *end;
    process_read(thread, "syscall", text, sizeof text);
    long call = strtol(text, &end, 10);
    for (size_t i = 0; end != text && i < COUNT_OF(undisturbed_calls); i++)
        if (call == undisturbed_calls[i])
            return true;
    return false; /* running, hidden from us, or in some other call */
}

/* On v2 a task that passes memory.high sleeps for up to two seconds, and raising the limit does not wake it.
 * A freeze and thaw does, but makes calls such as epoll_wait fail or return short. So this wakes the sleepers
 * only if no thread is in such a call. It returns false if that is worth trying again shortly. */
static bool wake_held_threads(const struct probe *probe) {
    CLEANUP(pid_list_free) struct pid_list threads = {0};
    if (pid_list_read(&threads, probe->memory_fd, "cgroup.threads") < 0 || threads.count > MAX_THREADS)
        return true;
    bool any_asleep = false;
    for (size_t i = 0; i < threads.count && !any_asleep; i++) {
        struct process_stat stat;
        any_asleep = process_stat_read(threads.pids[i], &stat) == 0 && stat.state == 'D';
    }
    if (!any_asleep)
        return true;
    /* A nested job's threads are not in the list, but would be frozen too. */
    CLEANUP(pid_list_free) struct pid_list processes = {0};
    probe_list(probe, &processes);
    for (size_t i = 0; i < processes.count; i++)
        if (!pid_list_has(&threads, processes.pids[i]))
            return true;
    for (size_t i = 0; i < threads.count; i++)
        if (!is_undisturbed(threads.pids[i]))
            return false;
    probe_write(probe, CONTROL_FREEZE, true);
    probe_write(probe, CONTROL_FREEZE, false);
    return true;
}

unsigned probe_set_bounds(struct probe *probe, const uint64_t bounds[BOUND_COUNT]) {
    unsigned failed = 0;
    for (int i = 0; i < BOUND_COUNT; i++) {
        uint64_t value = bound_value(probe->version, bounds, i);
        probe->bounds[i] = bounds[i];
        if (value != UNLIMITED &&
            probe_write(probe, i, i == CONTROL_CPU ? MAX(value, LEAST_CPU_QUOTA_USEC) : value) < 0)
            failed |= 1U << i;
    }
    probe->cpu_quota_usec = bounds[CONTROL_CPU];
    return failed;
}

/* memory.high also limits a job's cache and dirty pages. So it is set only where the job would take memory
 * from others, and never below what the job has. */
static uint64_t choose_limit(const struct probe *probe, double room_bytes) {
    if (isinf(room_bytes))
        return UNLIMITED;
    uint64_t held_bytes = MIN(probe->last.usage_bytes, probe->soft_limit_bytes);
    uint64_t least_bytes = MAX(probe->reading.need_bytes + LEAST_ROOM_BYTES, held_bytes);
    uint64_t limit_bytes = MAX((uint64_t)fmax(room_bytes, 0) / MIB * MIB, least_bytes);
    /* Close under the ceiling, it would only stall a job that is about to be killed. */
    return limit_bytes < probe->bounds[CONTROL_MEMORY] ? limit_bytes : UNLIMITED;
}

void soft_limits_set_room(struct probe *probe, double room_bytes) {
    if (probe->version != 2 || probe->control_fds[CONTROL_SOFT_LIMIT] < 0)
        return;
    uint64_t limit_bytes = choose_limit(probe, room_bytes);
    if (limit_bytes != probe->soft_limit_bytes)
        probe_write(probe, CONTROL_SOFT_LIMIT, limit_bytes);
    probe->soft_limit_bytes = limit_bytes;
    if (probe->wake_tries > 0)
        probe->wake_tries = wake_held_threads(probe) ? 0 : probe->wake_tries - 1;
}

/* The kernel goes by need and cache together when it chooses whom to take memory from, so reused cache is
 * protected too. Recent kernels ignore v1's soft limit, but the grant still sets the wake-ups. */
static void apply_memory(struct probe *probe, uint64_t grant_bytes) {
    uint64_t protected_bytes = grant_bytes + reuse_seen_bytes(&probe->reuse);
    if (protected_bytes != probe->protected_bytes)
        probe_write(probe, probe->version == 1 ? CONTROL_SOFT_LIMIT : CONTROL_PROTECTION, protected_bytes);
    probe->protected_bytes = protected_bytes;
    probe->grant_bytes = grant_bytes;
    if (probe->reading.pressure.held)
        probe->wake_tries = WAKE_TRIES;
}

static void apply_cpus(struct probe *probe, double cpus) {
    uint64_t quota_usec =
        cpus > 0 ? MAX((uint64_t)(cpus * CPU_PERIOD_USEC), LEAST_CPU_QUOTA_USEC) : UNLIMITED;
    quota_usec = MIN(quota_usec, probe->bounds[CONTROL_CPU]);
    if (quota_usec != probe->cpu_quota_usec)
        probe_write(probe, CONTROL_CPU, quota_usec);
    probe->cpu_quota_usec = quota_usec;
}

void soft_limits_apply(struct probe *probe, const struct hr_grant *grant) {
    if (probe->control_fds[CONTROL_SOFT_LIMIT] < 0)
        return;
    apply_memory(probe, grant->memory_bytes);
    apply_cpus(probe, grant->cpus);
}

void soft_limits_lift(struct probe *probe) {
    probe_write(probe, CONTROL_SOFT_LIMIT, UNLIMITED);
    probe_write(probe, CONTROL_PROTECTION, 0);
    probe_write(probe, CONTROL_CPU, probe->bounds[CONTROL_CPU]);
    probe_write(probe, CONTROL_FREEZE, false);
    probe->grant_bytes = probe->protected_bytes = 0;
    probe->soft_limit_bytes = UNLIMITED;
    probe->cpu_quota_usec = probe->bounds[CONTROL_CPU];
}

/* Sets the usage at which the monitor is woken. Usage counts cache too, so each time that cache alone passes
 * the threshold, the next one is set further off. */
static void arm_threshold(struct probe *probe) {
    struct pollfd *event = &probe->events[PROBE_EVENT_THRESHOLD];
    uint64_t usage_bytes = probe->last.usage_bytes, need_bytes = probe->reading.need_bytes;
    uint64_t room_bytes = MAX(counter_less(probe->grant_bytes, need_bytes) * 3 / 4, 4 * MIB);
    bool tripped = probe->threshold_bytes > 0 && usage_bytes >= probe->threshold_bytes;
    probe->allowance_bytes = tripped ? probe->last.reclaimable_bytes : probe->allowance_bytes / 2;
    uint64_t wanted_bytes = usage_bytes + MAX(room_bytes, probe->allowance_bytes);
    if (probe->threshold_bytes > usage_bytes && probe->threshold_bytes < wanted_bytes + room_bytes / 3)
        return;
    fd_close(&event->fd);
    if (probe->version == 1)
        *event = (struct pollfd){counters_watch_v1(probe->memory_fd, "memory.usage_in_bytes", wanted_bytes),
                                 POLLIN};
    probe->threshold_bytes = wanted_bytes;
}

/* v2 has no thresholds, but a look at its usage and its high-water mark costs a fraction of a sample. */
static bool has_passed_threshold(const struct probe *probe) {
    uint64_t usage_bytes = 0, peak_bytes = 0;
    if (probe->version != 2 || probe->threshold_bytes == 0)
        return false;
    file_read_number(probe->memory_fd, "memory.current", &usage_bytes);
    file_read_number(probe->memory_fd, "memory.peak", &peak_bytes);
    return MAX(usage_bytes, peak_bytes > probe->last.peak_usage_bytes ? peak_bytes : 0) >=
           probe->threshold_bytes;
}

double wakeups_prepare(struct probe *probe, double sleep_sec, double age_sec) {
    struct pollfd *event = &probe->events[PROBE_EVENT_MEMORY];
    if (probe->scope == SCOPE_TREE) {
        fd_close(&event->fd);
        return sleep_sec;
    }
    if (event->fd < 0 && probe->version == 2)
        *event = (struct pollfd){openat(probe->memory_fd, "memory.events", O_RDONLY | O_CLOEXEC), POLLPRI};
    else if (event->fd < 0)
        *event = (struct pollfd){counters_watch_v1(probe->memory_fd, "memory.oom_control", 0), POLLIN};
    if (probe->grant_bytes == 0 || sleep_sec < THRESHOLD_SLEEP_SEC)
        return sleep_sec;
    if (probe->threshold_sample != probe->samples)
        arm_threshold(probe);
    probe->threshold_sample = probe->samples;
    double look_sec = fmin(fmax(age_sec / 20, THRESHOLD_SLEEP_SEC), LONGEST_LOOK_GAP_SEC);
    return probe->version == 1 ? sleep_sec : fmin(sleep_sec, look_sec);
}

bool wakeups_check(struct probe *probe, bool is_early) {
    bool has_event = is_early && probe->threshold_sample == probe->samples && has_passed_threshold(probe);
    for (struct pollfd *event = probe->events; event < probe->events + PROBE_EVENT_COUNT; event++) {
        char text[512];
        eventfd_t count;
        if (!event->revents)
            continue;
        if (probe->version == 1) {
            has_event |= eventfd_read(event->fd, &count) == 0;
        } else if (file_reread(event->fd, text, sizeof text) < 0) {
            fd_close(&event->fd); /* the cgroup is gone, and would poll as ready for ever */
        } else {
            /* Cache that streams against the ceiling raises "max" a hundred times a second, to no purpose. */
            uint64_t events =
                file_field(text, "high") + file_field(text, "oom") + file_field(text, "oom_kill");
            has_event |= events != probe->event_count;
            probe->event_count = events;
        }
    }
    return has_event;
}
