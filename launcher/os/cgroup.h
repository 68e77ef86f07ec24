/* Where a process is in the cgroup hierarchies, and what limits it there. Nothing here writes. */
#pragma once

#include "os/cgroup_controls.h"
#include "os/process.h"

#define CGROUP_PATH_MAX 1024

struct cgroup_folder {
    char path[CGROUP_PATH_MAX]; /* empty if the controller is not mounted */
    size_t mount_length;
};

struct cgroup_place {
    int version; /* of the memory controller; 0 if there is none */
    struct cgroup_folder in[CONTROLLER_COUNT];
};

/* The root of each hierarchy, as libcgroup finds them. */
void hierarchy_find_roots(struct cgroup_place *roots);

/* The cgroups of a process. `known` is any place on this machine, such as the roots. */
int hierarchy_locate(const struct cgroup_place *known, pid_t pid, struct cgroup_place *place);

/* Both of those. */
int hierarchy_find(pid_t pid, struct cgroup_place *place);

/* Finds one controller's path in the text of /proc/PID/cgroup; "" names the v2 hierarchy. */
bool hierarchy_parse_membership(const char *text, const char *controller, char path[CGROUP_PATH_MAX]);

/* The path below the mount point, as /proc shows it. */
const char *hierarchy_name(const struct cgroup_place *place);

/* The tightest limit of one kind on a place and its ancestors, or UNLIMITED. `path` is the cgroup that has
 * it: of equals the outermost, which fills first. */
uint64_t hierarchy_find_tightest(const struct cgroup_place *place, enum control control,
                                 char path[CGROUP_PATH_MAX]);

/* The tightest limits of every kind. */
void hierarchy_read_bounds(const struct cgroup_place *place, uint64_t bounds[BOUND_COUNT]);

/* Adds the processes in a cgroup and in those below it. */
int hierarchy_list_processes(int folder_fd, struct pid_list *pids);

/* Calls `visit` with the name of each cgroup directly below one. */
void hierarchy_visit_children(int folder_fd, void (*visit)(int folder_fd, const char *name, void *context),
                              void *context);
