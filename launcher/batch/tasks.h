/* A file of shell lines, each a task. */
#pragma once

#include "job/job_options.h"
#include <headroom/queue.h>
#include <stdio.h>

/* A task is identified by its text and by how many equal lines came before, so that its file may be edited.
 */
struct task_key {
    uint64_t hash;
    unsigned repeat;
};

enum task_state { TASK_WAITING, TASK_ACTIVE, TASK_COMPLETED, TASK_FAILED, TASK_STATE_COUNT };

struct task {
    char *text;
    const char *options; /* what follows "# headroom:", as typed; empty if there are none */
    const char *name;    /* as given by the user; else NULL */
    const char *input;
    const char *shell;
    size_t line;
    struct task_key key;
    uint64_t command_hash;  /* of the command as history stores it */
    struct hr_limits asked; /* by the user; `work` also has the pool's ceiling and a retry's request */
    struct hr_task work;
    double least_sec; /* it is known to take this long, whatever is forecast */
    unsigned cuts;    /* how many blocks have ended while it ran */
    enum task_state state;
};

struct task_list {
    struct task *tasks;
    size_t count, text_bytes;
    size_t in_state[TASK_STATE_COUNT];
    struct task **by_key;
    struct description common; /* the user, folder and node, and the size of any --input */
    double block_sec;          /* for a block's file: the length of its allocation */
};

/* `is_block` is for a file that task_write made. `defaults` has the options for all tasks. "-" is stdin. */
int task_list_read(struct task_list *list, const char *path, bool is_block,
                   const struct job_options *defaults, struct error *error);
void task_list_release(struct task_list *list);

struct task *task_list_find(const struct task_list *list, const char *key);
void task_set_state(struct task_list *list, struct task *task, enum task_state state);

/* Whether a task that has ended is to run again with more memory, which it is then given. It can get at most
 * `room_bytes`. */
bool task_plans_retry(struct task *task, const struct record *record, double room_bytes);

struct task_key_text {
    char text[32];
};

struct task_key_text task_key_format(struct task_key key);

/* A block's file is its length in seconds on one line, and then its tasks, each starting with its key. */
void task_write(FILE *stream, const struct task *task);

/* Cuts the comment off a line, and returns what followed "headroom:", or an empty string. `storage` has room
 * for the line. */
const char *task_options_split(char *line, char *storage);

/* Sets the task's limits, name and input from its options, unquoted as the shell would. Nothing is expanded.
 * The last two point into `storage`, which has room for the options. */
int task_options_apply(struct task *task, char *storage, struct error *error);
