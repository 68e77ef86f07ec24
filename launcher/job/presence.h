/* Whether a job that headroom did not start is still there. */
#pragma once

#include "job/probe/probe.h"

struct subject {
    struct cgroup_place
        place; /* the job's cgroup; with version 0 the job is the processes from `root` down */
    pid_t root;
    bool includes_root; /* the job then ends when `root` does, whatever is left in its cgroup */
};

struct presence {
    const struct subject *subject; /* NULL for a job of our own */
    int root_fd;                   /* readable when the root ends; may be -1 */
    uint64_t root_birth;
    bool has_ended;
    int wait_status;         /* the root's; 0 if that is not known */
    double absent_since_sec; /* on the monotonic clock; 0 while the job has a process */
};

/* Points the probe at the subject. */
void presence_init(struct presence *presence, const struct subject *subject, struct probe *probe);

/* Returns whether the job has a process. */
bool presence_check(struct presence *presence, struct probe *probe);

/* How much of `sleep_sec` may pass before the next check. */
double presence_sleep_sec(const struct presence *presence, double sleep_sec);
