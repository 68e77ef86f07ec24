/* How many workers to have, and which tasks to bunch into which allocation. */
#ifndef HEADROOM_PACKING_H
#define HEADROOM_PACKING_H

#include <headroom/pool.h>

HR_BEGIN_DECLS

/* Ramp-up after Apache UIMA DUCC: add workers only if work will be left by the time that they are useful. */
struct hr_ramp {
    size_t workers, most_workers;
    size_t threads;   /* items that a worker does at once */
    size_t items;     /* unfinished */
    double item_sec;  /* 0 until known */
    double delay_sec; /* until a new worker helps: start-up, the time between decisions, and a margin */
    bool has_started; /* the first worker has started properly */
};

size_t hr_ramp_workers(const struct hr_ramp *ramp);

/* Swift's overallocation: a block is `low` times a very short task's length, and `high` times a long one's.
 */
struct hr_overallocation {
    double low, high, decay_per_sec;
};

/* Longer tasks get longer blocks only while low / high is at most 8.39. */
#define HR_OVERALLOCATION ((struct hr_overallocation){8, 1.1, 0.001})

double hr_block_sec(struct hr_overallocation curve, double task_sec);

/* Of each block, this much is kept for starting and stopping. */
#define HR_BLOCK_OVERHEAD_SEC 10.0

struct hr_cluster {
    struct hr_amount node;
    double limit_sec; /* the queue's; INFINITY for none */
    size_t nodes;     /* to fill side by side; at least 1 */
};

struct hr_piece {
    struct hr_amount amount;
    double length_sec;
    bool is_guess;    /* its length is; its block then asks for all that it may */
    size_t block;     /* set by the plan; HR_NO_BLOCK for one that can never fit */
    double start_sec; /* set by the plan: within its block */
};

#define HR_NO_BLOCK SIZE_MAX

enum hr_misfit { HR_FITS, HR_TOO_MUCH_MEMORY, HR_TOO_MANY_CPUS, HR_TOO_LONG };

/* The one test of whether a task can ever run. */
enum hr_misfit hr_piece_misfit(const struct hr_piece *piece, const struct hr_cluster *cluster);

/* One allocation on one node. */
struct hr_block {
    size_t pieces, guesses;
    struct hr_amount amount; /* the most in use at once */
    double longest_sec, shortest_sec;
    double allowed_sec; /* what the overallocation and the queue allow */
    double busy_sec;    /* when its last task should end */
    double length_sec;  /* what to ask for, in whole minutes unless the limit is not */
};

/* Bunches pieces into blocks, longest first. `blocks` has room for one a piece. Returns 0 or -ENOMEM. */
int hr_plan(const struct hr_cluster *cluster, struct hr_piece *pieces, size_t count, struct hr_block *blocks,
            size_t *block_count);

HR_END_DECLS

#endif
