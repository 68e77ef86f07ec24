/* Whether a batch job has run out of memory at its own limit, in any of its steps. The counts of kills will
 * not do: v1 keeps them only in the victim's cgroup, which goes with its step, and they include the node's
 * OOMs. */
#pragma once

#include "os/cgroup.h"

struct oom_events {
    struct cgroup_place place; /* of the job's first process */
    size_t job_length;         /* how much of its memory cgroup's path names the whole job */
    int event_fd;              /* on v1 */
    uint64_t count;
};

/* `name_length` is how much of hierarchy_name(place) names the whole job. With 0, nothing is ever seen. */
void oom_events_open(struct oom_events *events, const struct cgroup_place *place, size_t name_length);
bool oom_events_seen(struct oom_events *events);

/* Whether the job's usage, cache included, has been at its limit, or may have. */
bool oom_events_limit_was_reached(const struct oom_events *events);
