/* What the two monitors behind the hooks share. privileged/hook_protocol.h shows how they are connected. */
#pragma once

#include "job/monitor.h"
#include "privileged/hook_protocol.h"
#include "privileged/ledger.h"
#include <headroom/attributes.h>

/* What the monitors learn from the node's ledger: the owner's figures, and the job's top-ups and waits. */
struct booked_job {
    const struct ledger_job *ledger; /* NULL for a job that is in none; root's processes write it meanwhile */
    uint64_t granted_bytes;          /* the rest is what the monitor has taken note of */
    double held_sec;
    bool has_listing, is_extended;
};

/* NULL until the controller has told the node of the job. */
const struct ledger_job *booked_job_listing(const struct booked_job *booked);

/* Gives the job its booking as its request, and its owner's figures as attributes. */
void booked_job_describe(const struct booked_job *booked, struct hr_job *job);

/* Has the monitor go by the owner's limits, and notes what has happened since the last call. */
void booked_job_follow(struct booked_job *booked, struct monitor *monitor);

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
