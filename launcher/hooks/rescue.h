/* The warden's side of a rescue. The owner's forecast may ask for one, but the policy and the node decide. */
#pragma once

#include "hooks/mail.h"
#include "hooks/ticket.h"

struct rescuer {
    const struct ticket *ticket;
    const struct policy *policy;
    const struct cgroup_place *place;
    uint64_t first_bytes, raised_bytes; /* the job's memory limit; 0 until a rescue */
    bool has_tried_time;
};

struct rescue rescuer_rule(struct rescuer *rescuer, const struct rescue *plea);

/* Slurm writes the job's first limit again whenever it starts a step. */
void rescuer_uphold(const struct rescuer *rescuer);
