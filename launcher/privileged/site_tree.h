/* The cgroup tree of a site install, which root builds and sweeps. */
#pragma once

#include "os/cgroup.h"
#include "policy/helper_table.h"
#include "policy/policy.h"

/* setup.c */

/* Builds whatever is missing, and tightens the per-user ceilings to the policy file's. `tree` gets the tree's
 * name. */
int setup_site(const struct policy_file *config, char tree[CGROUP_PATH_MAX], struct error *error);

/* Removes all of that, unless a job is still running in the tree. */
int setup_undo(struct error *error);

/* sweep.c */

struct sweep_counts {
    size_t removed, ended;
};

/* Ends the jobs that are past the site's time ceiling, frees those of dead supervisors from their grants, and
 * removes their cgroups once empty. */
struct sweep_counts sweep_site(const struct cgroup_place *roots, const struct policy_file *config);
