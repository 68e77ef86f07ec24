#include "pool/budget.h"

#include "os/machine.h"
#include "site/table.h"
#include <math.h>
#include <string.h>

/* Jobs share a cgroup's budget if the same cgroup sets it, wherever below that they are. */
static void find_limiting_cgroup(const struct cgroup_place *outer, uint64_t limit_bytes,
                                 char scope[CGROUP_PATH_MAX]) {
    struct cgroup_place above = *outer;
    struct cgroup_folder *folder = &above.in[CONTROLLER_MEMORY];
    uint64_t bounds[BOUND_COUNT] = {limit_bytes};
    while (bounds[CONTROL_MEMORY] == limit_bytes) {
        snprintf(scope, CGROUP_PATH_MAX, "%s", folder->path);
        char *slash = strrchr(folder->path + folder->mount_length, '/');
        if (!slash)
            return;
        *slash = '\0';
        hierarchy_read_bounds(&above, bounds);
    }
}

/* The scheduler has already divided the node, so its other jobs are no concern of this one. */
static void confine_to_allocation(struct budget *budget, const struct allocation *allocation) {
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
    if (bounds[CONTROL_MEMORY] < pool->memory_bytes) {
        find_limiting_cgroup(outer, bounds[CONTROL_MEMORY], budget->scope);
        pool->memory_bytes = bounds[CONTROL_MEMORY];
        pool->scope = budget->scope;
    }
    if (allocation->system)
        confine_to_allocation(budget, allocation);
    if (asked_bytes > 0 && asked_bytes < pool->memory_bytes) {
        pool->memory_bytes = asked_bytes;
        pool->scope = "";
    }
}
