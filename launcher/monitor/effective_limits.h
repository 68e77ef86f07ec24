/* What binds one job: its requests, and the least of all ceilings, each with whose it is. */
#pragma once

#include "policy/policy.h"
#include "scheduler/scheduler.h"

struct ceiling {
    double value;       /* 0 for none */
    const char *source; /* fits "the 8 GiB of ..." */
};

/* Lowers a ceiling to `value`, unless that is 0 or infinite. */
void ceiling_lower(struct ceiling *ceiling, double value, const char *source);

struct effective_limits {
    struct hr_limits limits; /* requests, and the least ceilings */
    struct ceiling memory, time, cpus;
    /* The ceilings that are headroom's to enforce. The kernel or the scheduler enforces the others. */
    struct ceiling own_memory, own_time, own_cpus;
    bool memory_is_machine; /* nothing limits memory but the size of the machine */
    uint64_t bounds[BOUND_COUNT];
    enum action_level action;
    enum overrun_response on_overrun;
    /* What the ceilings came from, so that advice can name the right option. 0 where there is none. */
    struct hr_limits asked;
    struct ceiling policy_memory, policy_time;
    double max_growth;
    double batch_memory_bytes, cgroup_memory_bytes;
    const char *system; /* the scheduler; NULL outside a batch job */
    struct request_form form;
    double address_space_bytes; /* what to allow the job under Grid Engine */
    double ranks;               /* how many processes `asked` is the sum of */
};

/* `asked` is what the user gave, and `enclosing` the limits of the cgroups above the job. */
void effective_limits_resolve(struct effective_limits *effective, const struct hr_limits *asked,
                              const struct policy *policy, const struct allocation *allocation,
                              const uint64_t enclosing[BOUND_COUNT]);

/* Adds the ceilings of the user and the policy alone, which is all that a past job can be judged by. */
void effective_limits_resolve_own(struct effective_limits *effective, const struct hr_limits *asked,
                                  const struct policy *policy);

/* The scheduler's limit on memory is now this, or INFINITY for none. A lower one on the cgroup still binds.
 */
void effective_limits_set_batch_memory(struct effective_limits *effective, double bytes);
