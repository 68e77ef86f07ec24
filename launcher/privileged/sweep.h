/* Root's check of the helper's cgroups, for whatever their supervisors did not or would not do. */
#pragma once

#include "os/cgroup.h"
#include "policy/policy_file.h"

struct sweep_counts {
    size_t removed, ended;
};

/* Ends the jobs that are past the site's time ceiling, frees those of dead supervisors from their grants, and
 * removes their cgroups once empty. */
struct sweep_counts sweep_site(const struct cgroup_place *roots, const struct policy_file *config);
