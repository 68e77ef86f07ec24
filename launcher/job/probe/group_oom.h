/* Under v2's memory.oom.group, an OOM kills every process in a cgroup, and so the supervisor too. Whoever
 * finds its last checkpoint can still tell, from counters that the checkpoint names. */
#pragma once

#include "os/cgroup.h"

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
