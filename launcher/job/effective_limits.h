/* A job's requests, and for each resource the least of all its limits and where that comes from. */
#pragma once

#include "policy/policy.h"
#include "scheduler/scheduler.h"

struct ceiling {
    double value;       /* 0 for none */
    const char *source; /* fits "the 8 GiB of ..." */
};

/* Lowers a ceiling to `value`, unless that is 0 or infinite. */
void ceiling_lower(struct ceiling *ceiling, double value, const char *source);

/* The ceilings on one resource. A figure of 0 is none. */
struct resource_limits {
    struct ceiling least;
    struct ceiling own; /* the least that is headroom's to enforce */
    /* What those came from, so that advice can name the right option. */
    struct ceiling policy;
    double batch, cgroup, machine;
};

struct effective_limits {
    struct hr_limits limits; /* requests, and the least ceilings */
    struct hr_limits asked;
    struct resource_limits of[HR_RESOURCE_COUNT];
    uint64_t bounds[BOUND_COUNT];
    enum action_level action;
    enum overrun_response on_overrun;
    double max_growth;
    double stated_time_sec; /* the batch job's time limit as its scheduler shows it; 0 if that is not known */
    const char *system;     /* the scheduler; NULL outside a batch job */
    struct request_form form;
    double address_space_bytes; /* what to allow the job under Grid Engine */
    double ranks;               /* how many processes `asked` is the sum of */
};

/* `asked` is what the user gave, and `enclosing` the limits of the cgroups above the job. */
void effective_limits_resolve(struct effective_limits *effective, const struct hr_limits *asked,
                              const struct policy *policy, const struct allocation *allocation,
                              const uint64_t enclosing[BOUND_COUNT]);

/* Takes the ceilings of the user and the policy alone, which is all that a past job can be judged by. */
void effective_limits_resolve_own(struct effective_limits *effective, const struct hr_limits *asked,
                                  const struct policy *policy);

/* Works `least` and `limits` out again, after a change to what they came from. */
void effective_limits_update(struct effective_limits *effective, enum hr_resource resource);

/* Whether nothing limits a resource but the size of the machine. */
bool effective_limits_is_machine(const struct effective_limits *effective, enum hr_resource resource);

/* A limit as the user knows it. The scheduler's clock starts before the job's and does not stop with it, so
 * the time that the job can use is less than the limit that was asked for. Returns 0 if only that time is
 * known. */
double effective_limits_stated(const struct effective_limits *effective, enum hr_resource resource,
                               double value);
