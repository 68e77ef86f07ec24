/* The escort's side of a rescue: when a forecast is worth asking for one, and what to tell the owner. */
#pragma once

#include "hooks/mail.h"

struct pleader {
    const struct policy *policy;
    double first_bytes; /* the job's memory limit before any rescue */
    double due_sec[2];  /* the run time before which no plea is made, by enum hr_resource */
    bool was_refused[2];
};

/* Returns whether there is a plea to send. */
bool pleader_consider(struct pleader *pleader, const struct sampler *sampler, struct rescue *plea);

void pleader_take_ruling(struct pleader *pleader, struct sampler *sampler, const struct rescue *ruling);

/* Notes a rescue that was granted, and has the watch go by the new limit. `whom` begins the line. */
void ruling_apply(const struct rescue *ruling, struct sampler *sampler, const char *whom);
