/* The policy as it applies to one job: each key's value, and the line that set it. */
#pragma once

#include "os/cgroup_controls.h"
#include "policy/policy_file.h"
#include <headroom/attributes.h>

/* NULL matches no section, except that `is_caller` stands for this process's own user and groups. */
struct policy_subject {
    bool is_caller;
    const char *user;
    const char *queue;
    const char *name;
    const char *account, *qos;
};

/* The job may be NULL, and must outlive the result. */
struct policy_subject policy_subject_of(const struct hr_job *job, bool is_caller);

struct setting {
    double number;
    const char *text;
    const struct rule *rule; /* NULL for the default */
};

/* It points into the policy file, which must outlive it. */
struct policy {
    struct setting of[POLICY_KEY_COUNT];
};

void policy_resolve(const struct policy_file *config, const struct policy_subject *subject,
                    struct policy *policy);

/* Reads the site's policy and the caller's own into `config`, and resolves them for a job of the caller's.
 * The job may be NULL. */
int policy_load(struct policy_file *config, const struct hr_job *job, struct policy *policy,
                struct error *error);

/* The folder of the site's history, or NULL if it keeps none. */
const char *policy_site_history(const struct policy *policy);

/* The four ceilings that start at POLICY_MAX_MEMORY or POLICY_USER_MAX_MEMORY, in a cgroup's units.
 * Swap is limited along with memory, or where a line says so. */
void policy_bounds(const struct policy *policy, enum policy_key first, uint64_t bounds[BOUND_COUNT]);

/* A number in the unit of the control that enforces it. */
uint64_t policy_bound(enum control control, double number);
