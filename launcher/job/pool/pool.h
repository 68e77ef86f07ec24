/* The pool: the memory and CPUs that concurrent jobs on a machine share. */
#pragma once

#include "os/cgroup.h"
#include "policy/policy.h"
#include "scheduler/scheduler.h"
#include <headroom/pool.h>

/* pool.c */

#define POOL_MAX_MEMBERS 4096

struct pool_budget {
    struct hr_amount amount;
    double limit_bytes; /* what the budget would be without --pool-memory */
    /* Every job counts against the machine's or the site's budget. A smaller one is shared only by the jobs
     * that have the same scope and size. */
    bool has_scope;
    char scope[CGROUP_PATH_MAX];     /* the cgroup or batch job that sets it; empty for --pool-memory */
    char site_tree[CGROUP_PATH_MAX]; /* the memory cgroup above the site's user-UID ones; may be empty */
};

/* Finds the least of `asked_bytes` (0 for none), the policy's pool, the batch job, the cgroups above `outer`,
 * and the machine. */
void pool_find_budget(struct pool_budget *budget, uint64_t asked_bytes, const struct policy *policy,
                      const struct allocation *allocation, const struct cgroup_place *outer);

/* The members that share a budget with the caller, who is not among them. Valid until the next survey. */
struct pool_view {
    struct hr_member *members; /* with room for one more */
    const pid_t *parents;      /* of each member's supervisor; 0 for other users' jobs */
    size_t count;
};

struct pool;

/* The budget must outlive the pool. */
int pool_open(struct pool **opened, const struct pool_budget *budget, struct error *error);

/* Removes the caller's entry, if it has one. Takes NULL. */
void pool_close(struct pool *pool);

/* Writes the caller's entry, which counts for `valid_sec`, and gives the member its id. */
int pool_publish(struct pool *pool, struct hr_member *member, double valid_sec);

/* A thorough survey also leaves out stopped supervisors whose entries have not yet lapsed. */
int pool_survey(struct pool *pool, bool thorough, struct pool_view *view);

/* Starts as {0}, and is kept between readings. */
struct other_users {
    double read_at, cpu_sec, cpus;
};

/* Fills in one member that stands for all other users of a site, from counters that no user can forge.
 * However much they take, the caller is left an equal share. Returns false if they hold nothing. */
bool other_users_measure(struct other_users *others, const char *site_tree, struct hr_amount budget,
                         struct hr_member *member);

/* membership.c */

struct pool_answer {
    enum hr_member_state state; /* in which the job should be */
    double again_sec;           /* ask again within this time */
    char reason[256];           /* empty unless the state, or the cause of a wait, has changed */
};

/* Starts as {0}. To join, the caller finds the budget, opens the pool, and sets the `joined_at` and
 * `request_bytes` of the member. The other jobs see nothing of this one until it first asks for an answer. */
struct membership {
    struct pool *pool;
    struct pool_budget budget;
    struct hr_member member;
    enum hr_wait_cause cause;
    double changed_at, updated_at, survey_at;
    /* At the last survey: */
    double surveyed_bytes, used_bytes, others, others_bytes, stalled_sec;
    bool is_anyone_blocked;
};

/* Before the start: the job is to wait until its forecast curve fits beside the others', or to end if its
 * requests can never fit. */
struct pool_answer membership_admit(struct membership *membership, struct hr_tracker *tracker,
                                    double request_cpus);

/* After each sample, and while the job is paused: the job is to run, to pause or to end. */
struct pool_answer membership_update(struct membership *membership, struct hr_tracker *tracker,
                                     const struct hr_sample *sample, const struct hr_forecast *forecast,
                                     const struct hr_grant *grant);

/* Reads what the others hold, without joining them. */
void membership_look(struct membership *membership);

/* The memory that this job can take without taking what the others hold or are about to; INFINITY if it is
 * alone. */
double membership_room_bytes(const struct membership *membership);
