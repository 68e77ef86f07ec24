/* One allocation's files, in a folder that the nodes can reach: NAME.tasks says what to run, and the block
 * writes NAME.log, NAME.out and NAME.err. They outlive a killed batch, which takes them up again on resuming.
 */
#pragma once

#include "batch/batch.h"

/* The caller sets the first three fields, and zeroes the rest. */
struct block {
    struct batch *batch;
    const char *folder;
    const struct hr_cluster *cluster;
    char name[32]; /* also the name of its Slurm job */
    struct task **tasks;
    size_t count;
    double busy_sec, started_at;
    off_t log_offset;
    bool is_listed, has_progress;
};

/* Writes the files, and marks the tasks active. */
int block_create(struct block *block, struct task *const *tasks, size_t count, double length_sec,
                 struct error *error);

/* The same for a block that an earlier batch left. Returns 1, or 0 if `file` is not a block's tasks. */
int block_adopt(struct block *block, const char *file);

/* The shell line that runs the block, for free(). */
char *block_command(const struct block *block);

/* Takes the block's new log lines into the batch's log, task states and forecasts. A task that was cut short,
 * or ended for memory, is given more for its next try. */
void block_collect(struct block *block);

/* Passes the output on, removes the files, and has the tasks that are still active wait again. */
void block_finish(struct block *block);
