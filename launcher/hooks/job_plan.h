/* What the two monitors behind the hooks share. privileged/hook_protocol.h shows how they are connected. */
#pragma once

#include "hooks/booked_job.h"
#include "privileged/hook_protocol.h"
#include <headroom/attributes.h>

struct job_plan {
    struct hook_context context;
    const struct scheduler *scheduler;
    struct policy_file policy_file;
    struct policy policy;
    struct booked_job booked;
    char node[64], name[128];
    struct node_place place; /* of this node in the job; set before job_plan_attach */
    bool is_other_node;      /* than the job's first; set along with `place` */
    struct hr_attribute extra[HR_ATTRIBUTE_COUNT];
};

/* Takes over from headroom-hook: reads the context from stdin, and the site's policy. */
int job_plan_read(struct job_plan *job, struct error *error);

/* Resolves the policy and starts measuring. Without a name, the allocation matches no [name] section. Returns
 * NULL if memory runs out. */
struct monitor *job_plan_attach(struct job_plan *job, const struct allocation *allocation, const char *folder,
                                bool uses_history);
