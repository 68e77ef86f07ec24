/* Asks systemd for a delegated transient scope: root's system manager, or anyone else's own user manager. */
#pragma once

#include "os/cgroup.h"
#include "text/message.h"

/* Whether a job may leave `outer` for a scope. Only a login session or the user manager's own part of the
 * tree may be left, and only if it has no limit that cannot be repeated in the scope. */
int scope_check(const struct cgroup_place *outer, struct error *error);

/* Returns once the processes are in the new scope. */
int scope_start(const char *name, const struct pid_list *pids, struct error *error);
