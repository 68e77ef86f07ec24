#include "watch/terms.h"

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

static void settle_limits(struct terms *terms, const struct hr_limits *asked) {
    terms->limits =
        (struct hr_limits){.request_bytes = (uint64_t)within((double)asked->request_bytes, terms->memory),
                           .ceiling_bytes = (uint64_t)terms->memory.value,
                           .request_sec = within(asked->request_sec, terms->time),
                           .ceiling_sec = terms->time.value,
                           .request_cpus = within(asked->request_cpus, terms->cpus),
                           .ceiling_cpus = terms->cpus.value};
}

void terms_resolve_own(struct terms *terms, const struct hr_limits *asked, const struct policy *policy) {
    *terms = (struct terms){.action = (enum action_level)policy->of[POLICY_ACTION].number,
                            .on_overrun = (enum overrun_response)policy->of[POLICY_ON_OVERRUN].number,
                            .asked = *asked,
                            .policy_memory = policy_ceiling(policy, POLICY_MAX_MEMORY),
                            .policy_time = policy_ceiling(policy, POLICY_MAX_TIME),
                            .max_growth = policy->of[POLICY_MAX_GROWTH].number};
    terms->memory = terms->own_memory = own_ceiling((double)asked->ceiling_bytes, "--max-memory",
                                                    (double)asked->request_bytes, policy, POLICY_MAX_MEMORY);
    terms->time = terms->own_time =
        own_ceiling(asked->ceiling_sec, "--max-time", asked->request_sec, policy, POLICY_MAX_TIME);
    terms->cpus = terms->own_cpus =
        own_ceiling(asked->ceiling_cpus, "--max-cpus", asked->request_cpus, policy, POLICY_MAX_CPUS);
    settle_limits(terms, asked);
}

/* Some runtimes read only their own cgroup's files, so the limits from above are repeated there. */
static void settle_bounds(struct terms *terms, const struct policy *policy,
                          const uint64_t enclosing[BOUND_COUNT]) {
    policy_bounds(policy, POLICY_MAX_MEMORY, terms->bounds);
    if (terms->own_memory.value > 0) {
        terms->bounds[CONTROL_MEMORY] = (uint64_t)terms->own_memory.value;
        terms->bounds[CONTROL_SWAP] = policy_bound(CONTROL_SWAP, policy->of[POLICY_MAX_SWAP].number);
    }
    if (terms->own_cpus.value > 0)
        terms->bounds[CONTROL_CPU] = policy_bound(CONTROL_CPU, terms->own_cpus.value);
    for (int i = 0; i < BOUND_COUNT; i++)
        terms->bounds[i] = MIN(terms->bounds[i], enclosing[i]);
}

void terms_set_batch_memory(struct terms *terms, double bytes) {
    terms->memory = terms->own_memory;
    struct ceiling outer = {0};
    ceiling_lower(&outer, bytes, "the batch job");
    ceiling_lower(&outer, terms->cgroup_memory_bytes,
                  terms->system ? "the batch job" : "the enclosing cgroup");
    terms->batch_memory_bytes = terms->system ? outer.value : 0;
    ceiling_lower(&terms->memory, outer.value, outer.source);
    terms->memory_is_machine = terms->memory.value == 0;
    if (terms->memory_is_machine)
        ceiling_lower(&terms->memory, machine_memory_bytes(), "this machine");
    terms->limits.ceiling_bytes = (uint64_t)terms->memory.value;
}

void terms_resolve(struct terms *terms, const struct hr_limits *asked, const struct policy *policy,
                   const struct allocation *allocation, const uint64_t enclosing[BOUND_COUNT]) {
    terms_resolve_own(terms, asked, policy);
    terms->system = allocation->system;
    terms->form = allocation->form;
    terms->cgroup_memory_bytes =
        enclosing[CONTROL_MEMORY] == UNLIMITED ? 0 : (double)enclosing[CONTROL_MEMORY];
    terms_set_batch_memory(terms, (double)allocation->memory_bytes);
    if (enclosing[CONTROL_CPU] != UNLIMITED)
        ceiling_lower(&terms->cpus, (double)enclosing[CONTROL_CPU] / CPU_PERIOD_USEC, "the enclosing cgroup");
    if (asked->request_cpus > 0)
        ceiling_lower(&terms->cpus, MAX(machine_cpus(), asked->request_cpus), "this machine");
    settle_limits(terms, asked);
    settle_bounds(terms, policy, enclosing);
}
