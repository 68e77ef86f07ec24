/* The cgroups that headroom makes for a job: below the caller's, or in a systemd scope. */
#pragma once

#include "os/cgroup.h"
#include "text/message.h"

/* child_cgroup.c */

struct child_cgroup {
    struct cgroup_place outer, place; /* `place` is `outer` in the hierarchies that the job does not join */
    char supervisor_path[CGROUP_PATH_MAX]; /* on v2, where `outer`'s processes went; else empty */
};

/* `wanted` has a bit for each controller beyond memory and the freezer. On v2 a cgroup cannot hold both
 * processes and limited children. So if all the processes in `outer` are `ours`, they move to a child too. */
int child_cgroup_create(struct child_cgroup *child_cgroup, const struct cgroup_place *outer, unsigned wanted,
                        const struct pid_list *ours, struct error *error);

/* Moves a process with one thread in; 0 is the caller. */
int child_cgroup_enter(const struct child_cgroup *child_cgroup, pid_t pid);

void child_cgroup_remove(struct child_cgroup *child_cgroup);

/* Frees the jobs of dead supervisors from their grants, and removes their cgroups once empty.
 * Returns how many were removed. */
size_t child_cgroup_sweep(const struct cgroup_place *outer, bool recursive);

/* Lifts a cgroup's grants and thaws it, in whichever hierarchy it is. */
void child_cgroup_lift(int version, int folder_fd);

/* Removes an empty cgroup with those below it. */
int child_cgroup_remove_folder(int parent_fd, const char *name);

/* systemd_scope.c */

/* Whether a job may leave `outer` for a scope. Only a login session or the user manager's own part of the
 * tree may be left, and only if it has no limit that cannot be repeated in the scope. */
int scope_check(const struct cgroup_place *outer, struct error *error);

/* Takes one or two processes, and returns once they are in the new scope. */
int scope_start(const char *name, const struct pid_list *pids, struct error *error);
