#include "job/effective_limits.h"

#include "os/cleanup.h"
#include "os/machine.h"
#include <math.h>
#include <sys/param.h>

/* Schedulers give the time left in whole seconds, and late. */
#define CLOCK_SLACK_SEC 3.0

void ceiling_lower(struct ceiling *ceiling, double value, const char *source) {
    if (value > 0 && isfinite(value) && (ceiling->value == 0 || value < ceiling->value))
        *ceiling = (struct ceiling){value, source};
}

/* The resources that an option, the policy or a cgroup can limit. Any other has only its device's size. */
static const struct limit_source {
    enum hr_resource resource;
    const char *option;
    enum policy_key key;
    enum control control;
    double control_units; /* in one of the resource's; 0 if no control limits it */
} sources[] = {
    {HR_MEMORY, "--max-memory", POLICY_MAX_MEMORY, CONTROL_MEMORY, 1},
    {HR_TIME, "--max-time", POLICY_MAX_TIME},
    {HR_CPU, "--max-cpus", POLICY_MAX_CPUS, CONTROL_CPU, CPU_PERIOD_USEC},
    {HR_PROCESSES, NULL, POLICY_MAX_PIDS, CONTROL_PIDS, 1},
};

static const char machine[] = "this machine", batch_job[] = "the batch job";

void effective_limits_update(struct effective_limits *effective, enum hr_resource resource) {
    struct resource_limits *limits = &effective->of[resource];
    double request = hr_limits_request(&effective->asked, resource);
    limits->least = limits->own;
    ceiling_lower(&limits->least, limits->batch, batch_job);
    ceiling_lower(&limits->least, limits->cgroup, effective->system ? batch_job : "the enclosing cgroup");
    if (limits->least.value == 0 || resource == HR_CPU)
        ceiling_lower(&limits->least, limits->machine, machine);
    hr_limits_set_ceiling(&effective->limits, resource, limits->least.value);
    hr_limits_set_request(&effective->limits, resource,
                          limits->least.value > 0 ? MIN(request, limits->least.value) : request);
}

bool effective_limits_is_machine(const struct effective_limits *effective, enum hr_resource resource) {
    return effective->of[resource].least.source == machine;
}

double effective_limits_stated(const struct effective_limits *effective, enum hr_resource resource,
                               double value) {
    if (resource != HR_TIME || effective->of[HR_TIME].least.source != batch_job)
        return value;
    return effective->stated_time_sec + CLOCK_SLACK_SEC >= value ? effective->stated_time_sec : 0;
}

void effective_limits_resolve_own(struct effective_limits *effective, const struct hr_limits *asked,
                                  const struct policy *policy) {
    *effective =
        (struct effective_limits){.asked = *asked,
                                  .action = (enum action_level)policy->of[POLICY_ACTION].number,
                                  .on_overrun = (enum overrun_response)policy->of[POLICY_ON_OVERRUN].number,
                                  .max_growth = policy->of[POLICY_MAX_GROWTH].number};
    for (const struct limit_source *source = sources; source < sources + COUNT_OF(sources); source++) {
        struct resource_limits *limits = &effective->of[source->resource];
        const struct setting *setting = &policy->of[source->key];
        ceiling_lower(&limits->policy, setting->number,
                      setting->rule && setting->rule->only_tightens ? "your policy" : "the site's policy");
        ceiling_lower(&limits->own, hr_limits_ceiling(asked, source->resource), source->option);
        ceiling_lower(&limits->own, limits->policy.value, limits->policy.source);
        ceiling_lower(&limits->own, hr_limits_request(asked, source->resource) * effective->max_growth,
                      "your request times the policy's max_growth");
        effective_limits_update(effective, source->resource);
    }
}

/* Some runtimes read only their own cgroup's files, so the limits from above are repeated there. */
void effective_limits_resolve(struct effective_limits *effective, const struct hr_limits *asked,
                              const struct policy *policy, const struct allocation *allocation,
                              const uint64_t enclosing[BOUND_COUNT]) {
    effective_limits_resolve_own(effective, asked, policy);
    effective->system = allocation->system;
    effective->form = allocation->form;
    effective->of[HR_MEMORY].batch = (double)allocation->memory_bytes;
    effective->of[HR_MEMORY].machine = machine_memory_bytes();
    effective->of[HR_CPU].machine = asked->request_cpus > 0 ? MAX(machine_cpus(), asked->request_cpus) : 0;
    policy_bounds(policy, POLICY_MAX_MEMORY, effective->bounds);
    if (effective->of[HR_MEMORY].own.value > 0)
        effective->bounds[CONTROL_SWAP] = policy_bound(CONTROL_SWAP, policy->of[POLICY_MAX_SWAP].number);
    for (const struct limit_source *source = sources; source < sources + COUNT_OF(sources); source++) {
        struct resource_limits *limits = &effective->of[source->resource];
        if (source->control_units && limits->own.value > 0)
            effective->bounds[source->control] = policy_bound(source->control, limits->own.value);
        if (source->control_units && enclosing[source->control] != UNLIMITED)
            limits->cgroup = (double)enclosing[source->control] / source->control_units;
        effective_limits_update(effective, source->resource);
    }
    for (int i = 0; i < BOUND_COUNT; i++)
        effective->bounds[i] = MIN(effective->bounds[i], enclosing[i]);
}
