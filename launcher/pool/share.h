/* One job's place in the node's pool. It only answers: the supervisor does the waiting, pausing and ending.
 * If the pool fails once it is open, the answer is to run. */
#pragma once

#include "pool/pool.h"

enum share_order { SHARE_RUN, SHARE_WAIT, SHARE_PAUSE, SHARE_END };

struct share_answer {
    enum share_order order;
    bool is_news;     /* the order, or the cause of a wait, differs from the answer before */
    double again_sec; /* ask again within this time */
    char reason[256]; /* set with news */
};

struct share;

/* Others see nothing of the job until it first asks. */
int share_create(struct share **created, const struct pool_budget *budget, const struct hr_limits *limits,
                 struct error *error);

/* Leaves the pool. Takes NULL. */
void share_destroy(struct share *share);

/* Before the start: SHARE_WAIT until the job's forecast curve fits beside the others'. SHARE_END if its
 * request can never fit. */
struct share_answer share_admit(struct share *share, struct hr_tracker *tracker);

/* After each sample, and while the job is paused: SHARE_RUN, SHARE_PAUSE or SHARE_END. */
struct share_answer share_update(struct share *share, struct hr_tracker *tracker,
                                 const struct hr_sample *sample, const struct hr_forecast *forecast,
                                 const struct hr_grant *grant);

/* Reads what the others hold, without joining them. */
void share_look(struct share *share);

/* The memory that this job can take without taking what the others hold or are about to; INFINITY if it is
 * alone. Takes NULL. */
double share_room_bytes(const struct share *share);
