/* One job's place in the node's pool. It only answers: the supervisor does the waiting, pausing and ending.
 * If the pool fails once it is open, the answer is to run. */
#pragma once

#include "pool/pool.h"

enum pool_action { POOL_RUN, POOL_WAIT, POOL_PAUSE, POOL_END };

struct pool_answer {
    enum pool_action action;
    bool has_changed; /* the action, or the cause of a wait, differs from the answer before */
    double again_sec; /* ask again within this time */
    char reason[256]; /* set when it has changed */
};

struct membership;

/* Others see nothing of the job until it first asks. */
int membership_create(struct membership **created, const struct pool_budget *budget,
                      const struct hr_limits *limits, struct error *error);

/* Leaves the pool. Takes NULL. */
void membership_destroy(struct membership *membership);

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
 * alone. Takes NULL. */
double membership_room_bytes(const struct membership *membership);
