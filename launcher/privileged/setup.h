/* Root's side of a site install: the cgroup tree that the helper works in, and the files that it reads. */
#pragma once

#include "policy/helper_table.h"

/* Builds whatever is missing, and tightens the per-user ceilings to the policy file's. `tree` gets the tree's
 * name. */
int setup_site(const struct policy_file *config, char tree[CGROUP_PATH_MAX], struct error *error);

/* Removes all of that, unless a job is still running in the tree. */
int setup_undo(struct error *error);
