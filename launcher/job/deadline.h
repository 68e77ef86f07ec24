/* Follows the scheduler's deadline for a job, which can move while the job runs. */
#pragma once

#include "job/watch.h"
#include "site/scheduler.h"

struct deadline {
    const struct allocation *allocation;
    bool is_set;
};

void deadline_init(struct deadline *deadline, const struct allocation *allocation);
void deadline_destroy(struct deadline *deadline);

/* Called before each sample; it never blocks. Returns the longest that the next call may be put off. */
double deadline_follow(struct deadline *deadline, struct watch *watch);
