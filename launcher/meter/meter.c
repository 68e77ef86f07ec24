#include "meter/meter.h"

#include "os/cleanup.h"
#include "os/file.h"
#include "os/folder.h"
#include <errno.h>
#include <signal.h>
#include <string.h>

/* A job that forks as fast as it is signalled may take several passes. */
#define MAX_SIGNAL_PASSES 20
/* Looking at more threads than this would cost more than the rest of a sample many times over. */
#define MAX_THREADS_SEEN 128

void meter_init(struct meter *meter, pid_t root, bool includes_root) {
    *meter = (struct meter){.memory_fd = -1,
                            .cpu_fd = -1,
                            .tree = {.root = root, .includes_root = includes_root},
                            .brake_bytes = UNLIMITED,
                            .cpu_quota_usec = UNLIMITED};
    for (int i = 0; i < CONTROL_COUNT; i++)
        meter->control_fds[i] = -1;
    for (int i = 0; i < METER_EVENT_COUNT; i++)
        meter->events[i].fd = -1;
    for (int i = 0; i < BOUND_COUNT; i++)
        meter->bounds[i] = UNLIMITED;
}

void meter_destroy(struct meter *meter) {
    fd_close(&meter->memory_fd);
    fd_close(&meter->cpu_fd);
    for (int i = 0; i < CONTROL_COUNT; i++)
        fd_close(&meter->control_fds[i]);
    for (int i = 0; i < METER_EVENT_COUNT; i++)
        fd_close(&meter->events[i].fd);
    pid_list_free(&meter->tree.excluded);
}

static int open_own_folder(const struct cgroup_place *place, const struct cgroup_place *outer,
                           enum controller controller) {
    const char *path = place->in[controller].path;
    if (outer && strcmp(path, outer->in[controller].path) == 0)
        return -1;
    return folder_open(AT_FDCWD, path);
}

int meter_use_cgroup(struct meter *meter, const struct cgroup_place *place, const struct cgroup_place *outer,
                     enum meter_scope scope) {
    AUTO_CLOSE int memory_fd = open_own_folder(place, NULL, CONTROLLER_MEMORY);
    AUTO_CLOSE int cpu_fd = open_own_folder(place, outer, CONTROLLER_CPU);
    int result = counters_read(place->version, memory_fd, cpu_fd, &meter->first);
    if (result < 0)
        return result;
    meter->last = meter->first;
    if (scope == SCOPE_CGROUP)
        meter->first.need_bytes = 0;
    meter->scope = scope;
    meter->version = place->version;
    meter->memory_fd = fd_take(&memory_fd);
    meter->cpu_fd = fd_take(&cpu_fd);
    return 0;
}

void meter_open_controls(struct meter *meter, const struct cgroup_place *place,
                         const struct cgroup_place *outer) {
    for (int i = 0; i < CONTROL_COUNT; i++) {
        AUTO_CLOSE int folder_fd = open_own_folder(place, outer, controls[i].controller);
        meter->control_fds[i] = openat(folder_fd, control_file(place->version, i), O_WRONLY | O_CLOEXEC);
    }
}

int meter_write(const struct meter *meter, enum control control, uint64_t value) {
    if (meter->control_fds[control] < 0)
        return -ENOTSUP;
    return file_rewrite(meter->control_fds[control], "%s",
                        control_format(meter->version, control, value).text);
}

void meter_list(const struct meter *meter, struct pid_list *pids) {
    if (meter->scope == SCOPE_CGROUP)
        hierarchy_list_processes(meter->memory_fd, pids);
    else
        tree_list(&meter->tree, pids);
}

bool meter_is_runnable(const struct meter *meter) {
    const struct tree_totals *walked = &meter->walked;
    if (walked->is_runnable || walked->threads <= walked->processes || walked->threads > MAX_THREADS_SEEN)
        return walked->is_runnable;
    CLEANUP(pid_list_free) struct pid_list pids = {0}, threads = {0};
    meter_list(meter, &pids);
    for (size_t i = 0; i < pids.count; i++)
        process_list_threads(pids.pids[i], &threads);
    struct process_stat stat;
    for (size_t i = 0; i < threads.count; i++)
        if (process_stat_read(threads.pids[i], &stat) == 0 && process_is_runnable(&stat))
            return true;
    return false;
}

size_t meter_signal(const struct meter *meter, int signal) {
    CLEANUP(pid_list_free) struct pid_list pids = {0};
    meter_list(meter, &pids);
    for (size_t i = 0; i < pids.count; i++)
        kill(pids.pids[i], signal);
    return pids.count;
}

/* Stopped processes fork no more, so the passes end once their number stands still. */
static void stop_all(const struct meter *meter) {
    size_t before = 0;
    for (int pass = 0; pass < MAX_SIGNAL_PASSES; pass++) {
        size_t stopped = meter_signal(meter, SIGSTOP);
        if (stopped == before)
            return;
        before = stopped;
    }
}

void meter_pause(struct meter *meter, bool paused) {
    meter->wake_tries = 0;
    if (meter_write(meter, CONTROL_FREEZE, paused) == 0)
        return;
    if (paused)
        stop_all(meter);
    else
        meter_signal(meter, SIGCONT);
}

void meter_kill(const struct meter *meter) {
    if (meter_write(meter, CONTROL_KILL, 1) == 0)
        return;
    if (meter_write(meter, CONTROL_FREEZE, true) < 0)
        stop_all(meter);
    meter_signal(meter, SIGKILL);
    /* On v1 a frozen process does not die until it is thawed. */
    meter_write(meter, CONTROL_FREEZE, false);
}

bool meter_saw_oom_nearby(const struct meter *meter) {
    struct counters now;
    return meter->version && counters_read(meter->version, meter->memory_fd, -1, &now) == 0 &&
           now.oom_kills > meter->first.oom_kills;
}
