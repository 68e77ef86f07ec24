/* The pool: the memory and CPUs that concurrent jobs on a machine share. Each supervisor keeps one file in
 * the pool's folder up to date, and reads the files of the others.
 *
 * Nobody waits for a lock. The lock on an entry only shows that its writer is alive, and an entry that is not
 * renewed in time is ignored. Other users' entries are never read: their use comes from the kernel. */
#pragma once

#include "os/cgroup.h"
#include "policy/policy.h"
#include "scheduler/scheduler.h"
#include <headroom/pool.h>

#define POOL_MAX_MEMBERS 4096

struct pool_budget {
    uint64_t memory_bytes;
    double cpus;
    uint64_t limit_bytes; /* what the budget would be without --pool-memory */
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
