/* One job's place in the pool. It only gives answers: the supervisor does the waiting, pausing and ending. If
 * the pool fails once it is open, the answer is to run. */
#pragma once

#include "job/pool/pool.h"

enum pool_action { POOL_RUN, POOL_WAIT, POOL_PAUSE, POOL_END };

struct pool_answer {
    enum pool_action action;
    bool has_changed; /* the action, or the cause of a wait, differs from the answer before */
    double again_sec; /* ask again within this time */
    char reason[256]; /* set when it has changed */
};

/* Starts as {0}. The caller closes `pool`, which is NULL until the job has joined. */
struct membership {
    struct pool *pool;
    struct hr_amount budget;
    double limit_bytes, request_cpus;
    struct hr_member member;
    enum hr_wait_cause cause;
    double changed_at, updated_at, survey_at;
    /* At the last survey: */
    double surveyed_bytes, used_bytes, others, others_bytes, stalled_sec;
    bool is_anyone_blocked;
};

/* The other jobs see nothing of this one until it first asks for an answer. */
int membership_join(struct membership *membership, const struct pool_budget *budget,
                    const struct hr_limits *limits, struct error *error);

/* Before the start: POOL_WAIT until the job's forecast curve fits beside the others'. POOL_END if its
 * request can never fit. */
struct pool_answer membership_admit(struct membership *membership, struct hr_tracker *tracker);

/* After each sample, and while the job is paused: POOL_RUN, POOL_PAUSE or POOL_END. */
struct pool_answer membership_update(struct membership *membership, struct hr_tracker *tracker,
                                     const struct hr_sample *sample, const struct hr_forecast *forecast,
                                     const struct hr_grant *grant);

/* Reads what the others hold, without joining them. */
void membership_look(struct membership *membership);

/* The memory that this job can take without taking what the others hold or are about to; INFINITY if it is
 * alone. */
double membership_room_bytes(const struct membership *membership);
