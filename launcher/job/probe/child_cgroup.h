/* Makes a job's cgroups as children of the caller's, removes them, and sweeps up after dead supervisors.
 * The name holds the supervisor's pid and start time, so anyone can tell whether it still lives. */
#pragma once

#include "os/cgroup.h"
#include "text/message.h"

struct child_cgroup {
    struct cgroup_place outer, place; /* `place` is `outer` in the hierarchies that the job does not join */
    char supervisor_path[CGROUP_PATH_MAX]; /* on v2, where `outer`'s processes went; else empty */
};

/* `wanted` has a bit for each controller beyond memory and the freezer. On v2 a cgroup cannot hold both
 * processes and limited children, so the processes in `outer` move to a child too, if all of them are `ours`.
 */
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
