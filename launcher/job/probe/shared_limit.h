/* The memory limit that headroom itself shares with the job, as in a scheduler's cgroup or a container. */
#pragma once

#include "os/cgroup.h"

/* At that limit the kernel can choose a second victim before the first one's pages have come free. Whoever
 * asks for memory at that moment causes a second kill, and opening a file is enough. So headroom puts off its
 * samples there. In tests/faults/shared-limit that took second kills from 6 of 200 runs to none. */
struct backoff {
    int version; /* 0 if there is no such limit */
    int limit_fd, usage_fd, stat_fd;
    double reached_at_sec; /* 0 unless work is being put off */
};

/* Finds the tightest memory limit on `own`, which is where the calling process is. */
void backoff_open(struct backoff *backoff, const struct cgroup_place *own);
void backoff_close(struct backoff *backoff);

/* How long to put off work that takes memory, before asking again; 0 to do it now. Takes no memory itself. */
double backoff_delay_sec(struct backoff *backoff, double now_sec);

/* Under v2's memory.oom.group, an OOM kills every process in a cgroup, and so the supervisor too. Whoever
 * finds its last checkpoint can still tell that from the counters that the checkpoint names. */
struct group_oom {
    const char *cgroup;   /* its folder; NULL if there is none */
    uint64_t kills;       /* in it, when the job started */
    uint64_t outer_kills; /* in its outermost ancestor, which outlasts it, at the checkpoint */
};

/* Finds such a cgroup above `own`. The result points to `path`. */
struct group_oom group_oom_find(const struct cgroup_place *own, char path[CGROUP_PATH_MAX]);

void group_oom_update(struct group_oom *group);

/* If the cgroup is gone, a kill in its ancestor may be another job's, so it counts only if `was_likely`. */
bool group_oom_has_happened(const struct group_oom *group, bool was_likely);

/* Whether a batch job has run out of memory at its own limit, in any of its steps. The counts of kills cannot
 * show that: they include the node's OOMs, and v1 keeps them only in the victim's cgroup, which goes with its
 * step. */
struct oom_events {
    struct cgroup_place place; /* of the job's first process */
    size_t job_length;         /* how much of its memory cgroup's path names the whole job */
    int event_fd;              /* on v1 */
    uint64_t count;
};

/* `name_length` is how much of hierarchy_name(place) names the whole job. With 0, nothing is ever seen. */
void oom_events_open(struct oom_events *events, const struct cgroup_place *place, size_t name_length);
bool oom_events_seen(struct oom_events *events);

/* Whether the parent of the first process's cgroup has had a kill. Slurm on v2 judges a step by that. */
bool oom_events_step_had_kill(const struct oom_events *events);

/* Whether the job's usage, cache included, has been at its limit, or may have. */
bool oom_events_limit_was_reached(const struct oom_events *events);
