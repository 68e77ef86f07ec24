/* The node's pool as files: each participant keeps one entry up to date, and reads the others'.
 *
 * No one waits for a lock. An entry's own lock only shows that its writer lives, and an entry that is not
 * renewed in time is ignored. Other users' entries are never read: their use comes from the kernel. */
#pragma once

#include "text/message.h"
#include <headroom/pool.h>
#include <sys/types.h>

#define POOL_MAX_MEMBERS 4096

struct pool_budget {
    uint64_t memory_bytes;
    double cpus;
    /* NULL for the machine's or the site's budget, against which every job counts. Otherwise only jobs with
     * the same scope and size share it: "" for --pool-memory, or the path of the cgroup that sets it. */
    const char *scope;
    const char *site_tree; /* the memory cgroup above the site's user-UID ones; NULL if there is none */
    uint64_t limit_bytes;  /* what the budget would be without --pool-memory */
};

/* The members that share a budget with the caller, who is not among them. Valid until the next survey. */
struct pool_view {
    struct hr_member *members; /* with room for one more */
    const pid_t *parents;      /* of each member's supervisor; 0 for other users' jobs */
    size_t count;
};

struct pool;

int pool_open(struct pool **opened, const struct pool_budget *budget, struct error *error);

/* Removes the caller's entry, if any. */
void pool_close(struct pool *pool);

/* The entry counts for `valid_sec`. The member's id is the pool's to give. */
int pool_publish(struct pool *pool, struct hr_member *member, double valid_sec);

/* A thorough survey also leaves out stopped supervisors whose entries have not yet lapsed. */
int pool_survey(struct pool *pool, bool thorough, struct pool_view *view);
