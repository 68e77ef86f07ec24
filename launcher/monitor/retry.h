/* Watches a Slurm job that has less than its owner asked for, and requeues it with more before that ends it.
 * It needs no privilege and no sampler, so it still works when the monitor has gone. */
#pragma once

#include "monitor/sampler.h"
#include "probe/oom_events.h"
#include "scheduler/tries.h"

/* What the guard of a submitted job holds back of a lowered limit, for the commands that requeue it. Each
 * request has room for this, among what it allows for the scheduler's processes. */
#define RETRY_RESERVE_BYTES (8 * MIB)

struct retry {
    struct tries tries;
    struct allocation job;
    double limits[TRIED_RESOURCES]; /* as the tries count them; 0 until known */
    double deadline_sec, ask_sec;   /* on the monotonic clock */
    struct oom_events oom;
    bool is_inside;  /* this process is one of the job's */
    bool was_raised; /* in place, which Slurm's books do not show */
    bool is_over;    /* the job was requeued, or is ending */
};

/* Why a try cannot go on. */
struct retry_cause {
    enum hr_status status; /* for its record */
    double needs[TRIED_RESOURCES];
    char reason[160];
};

/* `task` is the job's first process on this node. */
void retry_init(struct retry *retry, const struct tries *tries, const struct allocation *job, pid_t task);

/* What this node has now. */
double retry_limit(const struct retry *retry, enum hr_resource resource);
void retry_take_raise(struct retry *retry, enum hr_resource resource, double from, double to);

bool retry_is_lowered(const struct retry *retry, enum hr_resource resource);

/* Each returns whether the job falls short. The second may wait for the controller. */
bool retry_check_memory(struct retry *retry, struct retry_cause *cause);
bool retry_check_time(struct retry *retry, struct retry_cause *cause);

/* Whether the forecast makes it better to start again now than to wait for the limit. */
bool retry_is_doomed(const struct sampler *sampler, enum hr_resource resource, double limit);

/* The same as a check, for a runtime that took the size of its heap from the lowered limit, once the job has
 * failed. */
bool retry_check_heap(const struct retry *retry, const struct sampler *sampler, const struct record *record,
                      struct retry_cause *cause);

/* Sets `is_over`, unless the job is still running and this is worth calling again. `line` says what was done.
 */
int retry_requeue(struct retry *retry, const struct retry_cause *cause, struct error *line);
