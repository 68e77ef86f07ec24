/* Watches a Slurm job that has less than its owner asked for, and requeues it with more before that ends it.
 * It needs no privilege and no sampler, so it still works when the monitor has gone. */
#pragma once

#include "job/probe/oom_events.h"
#include "slurm/tries.h"

struct retry {
    struct tries tries;
    struct allocation job;
    double limits[TRIED_RESOURCES]; /* as the tries count them; 0 until known */
    double deadline_sec, ask_sec;   /* on the monotonic clock; the first is 0 until known */
    struct oom_events oom;
    bool is_over; /* the job was requeued, or is ending */
};

/* Why a try cannot go on. */
struct retry_cause {
    enum hr_status status; /* for its record */
    double needs[TRIED_RESOURCES];
    char reason[200];
    bool is_fatal; /* the script must not go on, even if the job cannot be requeued at once */
};

void retry_init(struct retry *retry, const struct tries *tries, const struct allocation *job);

bool retry_is_lowered(const struct retry *retry, enum hr_resource resource);

/* Before a job's script begins, where Slurm is too old to tell it its end time. `submitted_sec` is the limit
 * of its first attempt, or 0. This may wait for the controller. */
void retry_learn_time(struct retry *retry, double submitted_sec);

/* After that: for a job that headroom has requeued, which attempt this is and why. Else the text is empty. */
struct error retry_notice(const struct retry *retry);

/* Each returns whether the job falls short. The second may wait for the controller. */
bool retry_check_memory(struct retry *retry, struct retry_cause *cause);
bool retry_check_time(struct retry *retry, struct retry_cause *cause);

/* Whether the job is at its time limit, or so near that it is due to be requeued. */
bool retry_is_out_of_time(const struct retry *retry);

/* Sets `is_over`, unless the job is still running and this is worth calling again. `line` says what was done.
 */
int retry_requeue(struct retry *retry, const struct retry_cause *cause, struct error *line);
