/* One allocation's files, in a folder that the nodes can reach: NAME.tasks says what to run, and the block
 * writes NAME.log, NAME.out and NAME.err. They outlive a killed batch, which takes them up again on resuming.
 */
#pragma once

#include "batch/batch.h"

struct block {
    char name[32]; /* also the name of its Slurm job */
    struct task **tasks;
    size_t count;
    double busy_sec, started_at;
    off_t log_offset;
    bool is_listed, has_progress;
};

struct block_path {
    char text[PATH_MAX + 48];
};

struct block_path block_path(const char *folder, const struct block *block, const char *extension);

/* Writes the files, and marks the tasks active. */
int block_create(struct block *block, const char *folder, struct task_list *list, struct task *const *tasks,
                 size_t count, double length_sec, struct error *error);

/* The same for a block that an earlier batch left. Returns 1, or 0 if `file` is not a block's tasks. */
int block_adopt(struct block *block, const char *folder, const char *file, struct task_list *list);

/* The shell line that runs the block, for free(). */
char *block_command(const struct block *block, const char *folder, const struct batch *batch);

/* Passes the output on, removes the files, and has the tasks that are still active wait again. */
void block_retire(struct block *block, const char *folder, struct batch *batch);
