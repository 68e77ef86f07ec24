#include "watch/terms.h"

#include "os/machine.h"
#include <math.h>
#include <sys/param.h>

static void lower(struct ceiling *ceiling, double value, const char *source) {
    if (value > 0 && isfinite(value) && (ceiling->value == 0 || value < ceiling->value))
        *ceiling = (struct ceiling){value, source};
}

static struct ceiling own_ceiling(double asked, const char *option, double request,
                                  const struct policy *policy, enum policy_key key) {
    const struct setting *limit = &policy->of[key], *growth = &policy->of[POLICY_MAX_GROWTH];
    struct ceiling ceiling = {0};
    lower(&ceiling, asked, option);
    lower(&ceiling, limit->number,
          limit->rule && limit->rule->only_tightens ? "your policy" : "the site's policy");
    lower(&ceiling, request * growth->number, "the request times the policy's max_growth");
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
                            .on_overrun = (enum overrun_response)policy->of[POLICY_ON_OVERRUN].number};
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

void terms_resolve(struct terms *terms, const struct hr_limits *asked, const struct policy *policy,
                   const struct allocation *allocation, const uint64_t enclosing[BOUND_COUNT]) {
    terms_resolve_own(terms, asked, policy);
    terms->syntax = allocation->syntax;
    terms->slots = allocation->syntax == SYNTAX_GRID_ENGINE ? allocation->cpus : 0;
    lower(&terms->memory, (double)allocation->memory_bytes, "the batch job");
    if (enclosing[CONTROL_MEMORY] != UNLIMITED)
        lower(&terms->memory, (double)enclosing[CONTROL_MEMORY],
              allocation->system ? "the batch job" : "the enclosing cgroup");
    if (enclosing[CONTROL_CPU] != UNLIMITED)
        lower(&terms->cpus, (double)enclosing[CONTROL_CPU] / CPU_PERIOD_USEC, "the enclosing cgroup");
    terms->memory_is_machine = terms->memory.value == 0;
    if (terms->memory_is_machine)
        lower(&terms->memory, machine_memory_bytes(), "this machine");
    if (asked->request_cpus > 0)
        lower(&terms->cpus, MAX(machine_cpus(), asked->request_cpus), "this machine");
    settle_limits(terms, asked);
    settle_bounds(terms, policy, enclosing);
}

struct request_text terms_request_format(const struct terms *terms, struct hr_request request) {
    double bytes = (double)request.memory_bytes / MAX(terms->slots, 1);
    return request_format(terms->syntax, &(struct hr_request){(uint64_t)bytes, request.time_sec});
}
