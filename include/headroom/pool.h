/* Sharing a budget of memory and CPUs: who may start, who is paused, and who is ended when all are stuck.
 *
 * Every participant works the same answers out from the same members, so a pool needs no arbiter. */
#ifndef HEADROOM_POOL_H
#define HEADROOM_POOL_H

#include <headroom/predictor.h>

HR_BEGIN_DECLS

struct hr_amount {
    double bytes, cpus;
};

#define HR_DEMAND_STEPS 16

/* What a job is expected to use from some moment on, in equal steps. */
struct hr_demand {
    double length_sec; /* INFINITY when not known */
    double cpus;
    double bytes[HR_DEMAND_STEPS];
    double least_bytes; /* a waiting job does not start, even in a stall, unless this much is free */
};

struct hr_demand hr_demand_flat(struct hr_amount amount, double length_sec);
double hr_demand_peak_bytes(const struct hr_demand *demand);

/* The rest of a job: its forecast curve or, with no similar runs, its grant. The larger the budget, the
 * smaller the margin that each job carries; with a budget of 0 it is the p90. */
struct hr_demand hr_demand_forecast(struct hr_tracker *tracker, const struct hr_forecast *forecast,
                                    double budget_bytes);

/* The start that a job was first given at the head of the queue. Starts as {0}. */
struct hr_promise {
    bool is_made;
    double made_at, start_at;
};

enum hr_member_state { HR_MEMBER_WAITING, HR_MEMBER_RUNNING, HR_MEMBER_PAUSED, HR_MEMBER_ENDING };

/* One job in a pool. Times that end in _at are on a clock that all members share. */
struct hr_member {
    uint64_t id;
    enum hr_member_state state;
    bool is_fixed;    /* it only takes up room: this pool cannot pause or end it */
    double joined_at; /* when it began to wait, or to run */
    struct hr_promise promise;
    double request_bytes, need_bytes;
    double step_bytes; /* the least room that it needs to go on; 0 while it is steady */
    double want_bytes; /* the part of its grant that it is expected to grow into soon */
    double peak_bytes; /* from similar runs; else 0 */
    double age_sec;    /* run time, without pauses */
    double work_sec;   /* what ending it would lose, in seconds of at least one core */
    double steady_sec; /* since it last grew */
    double idle_sec;   /* since it last made progress: computed, moved data or grew */
    double demand_at;
    struct hr_demand demand;
    double mark_bytes, mark_gap_sec, rate_bytes; /* its last growth */
    double read_bytes, busy_sec;                 /* its progress so far */
    double paused_sec;                           /* in all */
    double stall_sec; /* the longest that the other jobs stood still while it was paused */
};

/* Brings a member up to date with a sample of its job. */
void hr_member_observe(struct hr_member *member, const struct hr_sample *sample,
                       const struct hr_forecast *forecast, const struct hr_grant *grant);

/* Counts `elapsed_sec` of a pause. `stalled_sec` is from hr_pool_stalled_sec if the member resumes now, and
 * else 0. */
void hr_member_count_pause(struct hr_member *member, double elapsed_sec, double stalled_sec);

/* Renews the member's demand if it is due. */
void hr_member_foresee(struct hr_member *member, struct hr_tracker *tracker,
                       const struct hr_forecast *forecast, double budget_bytes, double now);

/* Sets `next[i]` for each member. Waiting ones go on waiting. `limit_bytes` is the memory that there really
 * is. Where that is more than the budget, a job that the others seem to be waiting for may pass the budget.
 * Returns 0 or -ENOMEM. */
int hr_pool_arbitrate_within(double budget_bytes, double limit_bytes, const struct hr_member *members,
                             size_t count, enum hr_member_state *next);

/* For how long no running job has made progress; 0 if none runs. Jobs can depend on each other through pipes
 * and locks that a pool cannot see, so it lets paused and waiting jobs go on after such a stall. */
double hr_pool_stalled_sec(const struct hr_member *members, size_t count);

enum hr_wait_cause {
    HR_WAIT_NONE,
    HR_WAIT_MEMORY,
    HR_WAIT_CPUS,
    HR_WAIT_TURN, /* it would delay a job that came earlier */
    /* Only in a queue: */
    HR_WAIT_RAMP,     /* as many run as are allowed so far */
    HR_WAIT_LEARNING, /* the first tasks of its name have yet to show what they need */
    HR_WAIT_DEADLINE,
};

/* Why a job cannot start now, and when it should. */
struct hr_wait {
    enum hr_wait_cause cause;
    double start_sec; /* from now; INFINITY when not known */
    bool is_guess;    /* some running job has no forecast end */
    bool is_forced;   /* it starts although it does not fit, to end a stall */
};

/* One round of admission. Jobs are offered in order of arrival. The first that does not fit gets a
 * reservation, and a later one starts only if it will not delay that. */
struct hr_round;

/* The members must outlive the round. Waiting ones are ignored. */
struct hr_round *hr_round_create(struct hr_amount budget, const struct hr_member *members, size_t count,
                                 double now);
void hr_round_destroy(struct hr_round *round);

/* A job that may start is counted in from then on. Its promise is kept with the job between rounds. */
struct hr_wait hr_round_offer(struct hr_round *round, const struct hr_demand *demand,
                              struct hr_promise *promise);

HR_END_DECLS

#endif
