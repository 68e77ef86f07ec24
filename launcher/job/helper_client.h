/* The unprivileged side of the setuid helper. The job's first process executes the helper, which gives it a
 * cgroup, drops privilege and executes headroom's exec stage. Meanwhile the job's arguments and environment,
 * and the state that a setuid exec disturbs, wait in a memfd that the helper never reads. */
#pragma once

#include "job/launch.h"
#include "os/cgroup_controls.h"

/* What kept the helper from serving, as far as that decides what would help. */
enum obstacle {
    OBSTACLE_SITE,
    OBSTACLE_NOT_INSTALLED,
    OBSTACLE_OTHER_VERSION,
    OBSTACLE_FILE_MODE,
    OBSTACLE_NOSUID,
    OBSTACLE_NO_NEW_PRIVS,
    OBSTACLE_POLICY,
    OBSTACLE_OWN_LIMIT
};

/* Leaves the child at the gate in its cgroup, and the descriptors of that cgroup's controls in `control_fds`.
 */
int helper_client_start(const struct launch *launch, struct child *child, int control_fds[CONTROL_COUNT],
                        enum obstacle *obstacle, struct error *error);

/* Has the helper remove the caller's empty cgroups, and free those of dead supervisors from their grants. */
void helper_client_tidy(void);

/* The exec stage. It returns only if no helper started it. */
void helper_client_finish(void);
