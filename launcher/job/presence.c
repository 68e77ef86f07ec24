#include "job/presence.h"

#include "os/cleanup.h"
#include "os/clock.h"
#include <math.h>
#include <string.h>
#include <sys/syscall.h>

#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif

/* Nothing announces that a cgroup has emptied or filled again. */
#define CHECK_SEC 1.0

void presence_init(struct presence *presence, const struct subject *subject, struct probe *probe) {
    struct process_stat stat = {0};
    process_stat_read(subject->root, &stat);
    *presence = (struct presence){
        subject, subject->includes_root ? (int)syscall(SYS_pidfd_open, subject->root, 0) : -1,
        stat.start_ticks};
    probe_init(probe, subject->root, subject->includes_root);
    if (subject->place.version)
        probe_use_cgroup(probe, &subject->place, NULL, SCOPE_CGROUP);
    pid_list_add(&probe->tree.excluded, getpid());
}

/* A zombie's status is the last field of its stat. A 0 there may also mean that it is not ours to see. */
static bool root_has_ended(struct presence *presence) {
    struct process_stat stat;
    char text[2048];
    pid_t root = presence->subject->root;
    if (!root)
        return false;
    if (process_stat_read(root, &stat) < 0 || stat.start_ticks != presence->root_birth)
        return true;
    if (process_has_ended(&stat) && process_read(root, "stat", text, sizeof text) > 0)
        presence->wait_status = (int)strtol(strrchr(text, ' '), NULL, 10);
    return process_has_ended(&stat);
}

/* A scheduler removes a job's cgroup between its steps, and makes it anew. */
static void reopen_cgroup(const struct cgroup_place *place, struct probe *probe) {
    struct counters counters;
    int old_fds[] = {probe->memory_fd, probe->cpu_fd};
    if (!place->version || counters_read(probe->version, probe->memory_fd, -1, &counters) == 0 ||
        probe_use_cgroup(probe, place, NULL, SCOPE_CGROUP) < 0)
        return;
    probe->first.cpu_sec -= probe->reading.cpu_sec;
    fd_close(&old_fds[0]);
    fd_close(&old_fds[1]);
}

bool presence_check(struct presence *presence, struct probe *probe) {
    if (!presence->subject)
        return true;
    presence->has_ended = presence->has_ended || root_has_ended(presence);
    if (presence->has_ended) {
        fd_close(&presence->root_fd);
        return false;
    }
    reopen_cgroup(&presence->subject->place, probe);
    return presence->subject->includes_root || probe_has_processes(probe);
}

double presence_sleep_sec(const struct presence *presence, double sleep_sec) {
    if (presence->absent_since_sec > 0)
        return fmin(clock_monotonic_sec() - presence->absent_since_sec + 0.02, CHECK_SEC);
    return presence->subject && presence->root_fd < 0 ? fmin(sleep_sec, CHECK_SEC) : sleep_sec;
}
