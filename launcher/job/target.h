/* A job that is already running: finding it from its process or its cgroup, and watching it for `attach`. */
#pragma once

#include "job/monitor.h"

/* `cgroup` is a folder of a cgroup file system, or a name as /proc/PID/cgroup shows it. */
struct attach_options {
    unsigned pid;
    const char *cgroup, *name, *warning_command, *json_path, *log_path, *progress_path;
    struct hr_limits limits;
    bool is_quiet;
};

/* Watches the job until it ends, or until a signal ends the watch. */
int target_watch(const struct attach_options *settings, struct error *error);

/* Reads /proc/PID/cmdline or environ into one allocation that ends with NULL, or returns NULL. */
char **target_read_words(pid_t pid, const char *file);

/* The cgroup of this name in each hierarchy that has one. Returns whether the memory hierarchy has. */
bool target_locate_cgroup(const char *name, struct cgroup_place *place);
