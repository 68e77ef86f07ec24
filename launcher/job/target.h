/* Finds and describes a job that is already running, from its process or its cgroup. */
#pragma once

#include "job/describe.h"
#include "job/monitor.h"

struct target {
    struct subject subject;
    struct description description;
    struct allocation allocation;
};

/* `name` may be NULL. The path is a folder of a cgroup file system, or a name as /proc/PID/cgroup shows it.
 */
int target_find_process(struct target *target, pid_t pid, const char *name, struct error *error);
int target_find_cgroup(struct target *target, const char *path, const char *name, struct error *error);
void target_destroy(struct target *target);

/* Reads /proc/PID/cmdline or environ into one allocation that ends with NULL, or returns NULL. */
char **target_read_words(pid_t pid, const char *file);

/* The cgroup of this name in each hierarchy that has one. Returns whether the memory hierarchy has. */
bool target_locate_cgroup(const char *name, struct cgroup_place *place);
