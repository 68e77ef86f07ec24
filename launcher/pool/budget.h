/* How much memory and how many CPUs the jobs around the caller have to share. */
#pragma once

#include "os/cgroup.h"
#include "policy/policy.h"
#include "pool/pool.h"
#include "scheduler/scheduler.h"

/* `pool` points into the structure, which therefore must not be copied. */
struct budget {
    struct pool_budget pool;
    char scope[CGROUP_PATH_MAX], site_tree[CGROUP_PATH_MAX];
};

/* The least of `asked_bytes` (0 for none), the policy's pool, the batch job, the cgroups above `outer`, and
 * the machine. */
void budget_find(struct budget *budget, uint64_t asked_bytes, const struct policy *policy,
                 const struct allocation *allocation, const struct cgroup_place *outer);
