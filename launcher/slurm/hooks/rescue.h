/* When to ask for a higher limit, and what follows from the reply. Root sets the bounds. */
#pragma once

#include "job/sampler.h"
#include "privileged/hook_protocol.h"

/* Set `policy`, and leave the rest 0. */
struct rescue {
    const struct policy *policy;
    struct {
        double first_limit; /* before any rescue, or since the scheduler lowered it */
        double due_sec;     /* the run time before which nothing is asked */
        bool was_refused;
    } of[HR_RESOURCE_COUNT];
};

/* The most that the policy adds to a limit; 0 for a resource that has no rescue. */
double rescue_grace(const struct policy *policy, enum hr_resource resource);

/* Returns whether there is a request to send. */
bool rescue_consider(struct rescue *rescue, const struct sampler *sampler, struct hook_message *request);

void rescue_take_reply(struct rescue *rescue, struct sampler *sampler, const struct hook_message *reply);

/* Notes a rescue that was granted, and has the sampler go by the new limit. `prefix` begins the line. */
void rescue_apply(struct sampler *sampler, const struct hook_message *reply, const char *prefix);
