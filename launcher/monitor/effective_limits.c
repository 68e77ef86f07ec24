#include "monitor/effective_limits.h"

#include "os/machine.h"
#include <math.h>
#include <sys/param.h>

void ceiling_lower(struct ceiling *ceiling, double value, const char *source) {
    if (value > 0 && isfinite(value) && (ceiling->value == 0 || value < ceiling->value))
        *ceiling = (struct ceiling){value, source};
}

static struct ceiling policy_ceiling(const struct policy *policy, enum policy_key key) {
    const struct setting *limit = &policy->of[key];
    struct ceiling ceiling = {0};
    ceiling_lower(&ceiling, limit->number,
                  limit->rule && limit->rule->only_tightens ? "your policy" : "the site's policy");
    return ceiling;
}

static struct ceiling own_ceiling(double asked, const char *option, double request,
                                  const struct policy *policy, enum policy_key key) {
    struct ceiling ceiling = {0}, limit = policy_ceiling(policy, key);
    ceiling_lower(&ceiling, asked, option);
    ceiling_lower(&ceiling, limit.value, limit.source);
    ceiling_lower(&ceiling, request * policy->of[POLICY_MAX_GROWTH].number,
                  "the request times the policy's max_growth");
    return ceiling;
}

static double within(double request, struct ceiling ceiling) {
    return ceiling.value > 0 ? MIN(request, ceiling.value) : request;
}

static void settle_limits(struct effective_limits *effective, const struct hr_limits *asked) {
    effective->limits =
        (struct hr_limits){.request_bytes = (uint64_t)within((double)asked->request_bytes, effective->memory),
                           .ceiling_bytes = (uint64_t)effective->memory.value,
                           .request_sec = within(asked->request_sec, effective->time),
                           .ceiling_sec = effective->time.value,
                           .request_cpus = within(asked->request_cpus, effective->cpus),
                           .ceiling_cpus = effective->cpus.value};
}

void effective_limits_resolve_own(struct effective_limits *effective, const struct hr_limits *asked,
                                  const struct policy *policy) {
    *effective =
        (struct effective_limits){.action = (enum action_level)policy->of[POLICY_ACTION].number,
                                  .on_overrun = (enum overrun_response)policy->of[POLICY_ON_OVERRUN].number,
                                  .asked = *asked,
                                  .policy_memory = policy_ceiling(policy, POLICY_MAX_MEMORY),
                                  .policy_time = policy_ceiling(policy, POLICY_MAX_TIME),
                                  .max_growth = policy->of[POLICY_MAX_GROWTH].number};
    effective->memory = effective->own_memory =
        own_ceiling((double)asked->ceiling_bytes, "--max-memory", (double)asked->request_bytes, policy,
                    POLICY_MAX_MEMORY);
    effective->time = effective->own_time =
        own_ceiling(asked->ceiling_sec, "--max-time", asked->request_sec, policy, POLICY_MAX_TIME);
    effective->cpus = effective->own_cpus =
        own_ceiling(asked->ceiling_cpus, "--max-cpus", asked->request_cpus, policy, POLICY_MAX_CPUS);
    settle_limits(effective, asked);
}

/* Some runtimes read only their own cgroup's files, so the limits from above are repeated there. */
static void settle_bounds(struct effective_limits *effective, const struct policy *policy,
                          const uint64_t enclosing[BOUND_COUNT]) {
    policy_bounds(policy, POLICY_MAX_MEMORY, effective->bounds);
    if (effective->own_memory.value > 0) {
        effective->bounds[CONTROL_MEMORY] = (uint64_t)effective->own_memory.value;
        effective->bounds[CONTROL_SWAP] = policy_bound(CONTROL_SWAP, policy->of[POLICY_MAX_SWAP].number);
    }
    if (effective->own_cpus.value > 0)
        effective->bounds[CONTROL_CPU] = policy_bound(CONTROL_CPU, effective->own_cpus.value);
    for (int i = 0; i < BOUND_COUNT; i++)
        effective->bounds[i] = MIN(effective->bounds[i], enclosing[i]);
}

void effective_limits_set_batch_memory(struct effective_limits *effective, double bytes) {
    effective->memory = effective->own_memory;
    struct ceiling outer = {0};
    ceiling_lower(&outer, bytes, "the batch job");
    ceiling_lower(&outer, effective->cgroup_memory_bytes,
                  effective->system ? "the batch job" : "the enclosing cgroup");
    effective->batch_memory_bytes = effective->system ? outer.value : 0;
    ceiling_lower(&effective->memory, outer.value, outer.source);
    effective->memory_is_machine = effective->memory.value == 0;
    if (effective->memory_is_machine)
        ceiling_lower(&effective->memory, machine_memory_bytes(), "this machine");
    effective->limits.ceiling_bytes = (uint64_t)effective->memory.value;
}

void effective_limits_resolve(struct effective_limits *effective, const struct hr_limits *asked,
                              const struct policy *policy, const struct allocation *allocation,
                              const uint64_t enclosing[BOUND_COUNT]) {
    effective_limits_resolve_own(effective, asked, policy);
    effective->system = allocation->system;
    effective->form = allocation->form;
    effective->cgroup_memory_bytes =
        enclosing[CONTROL_MEMORY] == UNLIMITED ? 0 : (double)enclosing[CONTROL_MEMORY];
    effective_limits_set_batch_memory(effective, (double)allocation->memory_bytes);
    if (enclosing[CONTROL_CPU] != UNLIMITED)
        ceiling_lower(&effective->cpus, (double)enclosing[CONTROL_CPU] / CPU_PERIOD_USEC,
                      "the enclosing cgroup");
    if (asked->request_cpus > 0)
        ceiling_lower(&effective->cpus, MAX(machine_cpus(), asked->request_cpus), "this machine");
    settle_limits(effective, asked);
    settle_bounds(effective, policy, enclosing);
}
