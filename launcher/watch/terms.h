/* What binds one job: its requests, and the least of all ceilings, each with whose it is. */
#pragma once

#include "scheduler/scheduler.h"
#include "site/policy.h"

struct ceiling {
    double value;       /* 0 for none */
    const char *source; /* fits "the 8 GiB of ..." */
};

struct terms {
    struct hr_limits limits; /* requests, and the least ceilings */
    struct ceiling memory, time, cpus;
    /* The ceilings that are headroom's to enforce. The kernel or the scheduler enforces the others. */
    struct ceiling own_memory, own_time, own_cpus;
    bool memory_is_machine; /* nothing limits memory but the size of the machine */
    uint64_t bounds[BOUND_COUNT];
    enum action_level action;
    enum overrun_response on_overrun;
    enum request_syntax syntax;
    double slots; /* by which Grid Engine multiplies a request for memory; 0 elsewhere */
};

/* `asked` is what the user gave, and `enclosing` the limits of the cgroups above the job. */
void terms_resolve(struct terms *terms, const struct hr_limits *asked, const struct policy *policy,
                   const struct allocation *allocation, const uint64_t enclosing[BOUND_COUNT]);

/* Adds the ceilings of the user and the policy alone, which is all that a past job can be judged by. */
void terms_resolve_own(struct terms *terms, const struct hr_limits *asked, const struct policy *policy);

/* The memory and time of a request, as they are to be asked of this job's scheduler. */
struct request_text terms_request_format(const struct terms *terms, struct hr_request request);
