/* Follows the scheduler's limits on a job, which can move while the job runs. */
#pragma once

#include "job/sampler.h"
#include "scheduler/inquiry.h"

struct deadline {
    const struct allocation *allocation;
    bool has_begun;
    bool asks; /* clear it after deadline_init to leave the scheduler alone */
    bool has_answer;
    double least_sec; /* a time limit below this will be raised to it as the job needs */
    unsigned failures;
    double due_sec; /* of the next question, on the monotonic clock */
    pid_t last_asker;
    struct inquiry inquiry;
    struct cgroup_place place; /* the job's */
    double lowest_bytes;       /* that its memory limit has been; 0 if that is not followed */
    bool was_lowered;
};

void deadline_init(struct deadline *deadline, const struct allocation *allocation);
void deadline_destroy(struct deadline *deadline);

/* Takes the time left from another source. The scheduler is then asked only once most of that has passed, or
 * when deadline_hurry finds a warning that waits for its answer. That returns how soon the next sample is
 * wanted. */
void deadline_take(struct deadline *deadline, struct sampler *sampler, double left_sec);
double deadline_hurry(struct deadline *deadline, struct sampler *sampler);

/* From now on a lowering of the memory limit on `place`, where the job is, lowers the sampler's ceiling. */
void deadline_watch_memory(struct deadline *deadline, const struct sampler *sampler,
                           const struct cgroup_place *place);

/* That part of deadline_follow, for the last sample. */
void deadline_follow_memory(struct deadline *deadline, struct sampler *sampler);

/* Called before each sample; it never blocks. Returns the longest that the next call may be put off. */
double deadline_follow(struct deadline *deadline, struct sampler *sampler);

/* The limit on the job's cgroup was raised to this. */
void deadline_allow_memory(struct sampler *sampler, uint64_t memory_bytes);
