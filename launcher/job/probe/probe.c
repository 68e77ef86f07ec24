#include "job/probe/probe.h"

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
