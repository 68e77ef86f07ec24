/* Enforces the ceilings: the signal ahead of a kill, and the kill itself. */
#pragma once

#include "job/job_options.h"
#include "job/sampler.h"

struct enforcer {
    struct sampler *sampler;
    const struct job_config *config;
    pid_t job;
    bool kills_on_oom;
    bool lead_given[HR_RESOURCE_COUNT];
    uint64_t oom_kills_told;
    bool is_ending; /* we have told the job to end, or killed it */
    enum hr_status ending;
    double kill_due_sec; /* on the monotonic clock; 0 for none */
};

/* Call after each sample. Returns the longest that the next call may be put off. */
double enforcer_check(struct enforcer *enforcer);

/* Kills the whole job now, as out of memory for the reason given. */
void enforcer_kill_for_memory(struct enforcer *enforcer, const char *reason);

/* Call after the last sample, with the job's wait status: an OOM kill may be the reason that it ended. */
void enforcer_review(struct enforcer *enforcer, int wait_status);

/* The run time at which a job is to be told of a kill that is expected at `kill_sec`. */
double enforce_lead_at_sec(const struct job_config *config, double kill_sec);
