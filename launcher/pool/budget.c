#include "pool/budget.h"

#include "os/machine.h"
#include "policy/helper_table.h"
#include <math.h>

/* The scheduler has already divided the node, so its other jobs are no concern of this one. */
static void limit_to_allocation(struct budget *budget, const struct allocation *allocation) {
    struct pool_budget *pool = &budget->pool;
    if (allocation->memory_bytes > 0 && allocation->memory_bytes < pool->memory_bytes)
        pool->memory_bytes = allocation->memory_bytes;
    if (allocation->cpus > 0)
        pool->cpus = fmin(pool->cpus, allocation->cpus);
    if (!pool->scope)
        snprintf(budget->scope, sizeof budget->scope, "%s %s", allocation->system, allocation->job_id);
    pool->scope = budget->scope;
}

void budget_find(struct budget *budget, uint64_t asked_bytes, const struct policy *policy,
                 const struct allocation *allocation, const struct cgroup_place *outer) {
    struct pool_budget *pool = &budget->pool;
    uint64_t bounds[BOUND_COUNT];
    hierarchy_read_bounds(outer, bounds);
    double cgroup_cpus =
        bounds[CONTROL_CPU] == UNLIMITED ? INFINITY : (double)bounds[CONTROL_CPU] / CPU_PERIOD_USEC;
    *pool =
        (struct pool_budget){(uint64_t)fmin(policy->of[POLICY_POOL_MEMORY].number, machine_memory_bytes()),
                             fmin(fmin(policy->of[POLICY_POOL_CPUS].number, cgroup_cpus), machine_cpus())};
    if (table_find_site_tree(outer, budget->site_tree))
        pool->site_tree = budget->site_tree;
    /* Jobs share a cgroup's budget if the same cgroup sets it, wherever below that they are. */
    if (bounds[CONTROL_MEMORY] < pool->memory_bytes) {
        pool->memory_bytes = hierarchy_find_tightest(outer, CONTROL_MEMORY, budget->scope);
        pool->scope = budget->scope;
    }
    if (allocation->system)
        limit_to_allocation(budget, allocation);
    pool->limit_bytes = pool->memory_bytes;
    if (asked_bytes > 0 && asked_bytes < pool->memory_bytes) {
        pool->memory_bytes = asked_bytes;
        pool->scope = "";
    }
}
