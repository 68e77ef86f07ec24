/* A batch's tasks, and where their outcomes and their output go. */
#pragma once

#include "history/record.h"
#include "job/job_options.h"
#include "text/json.h"
#include <headroom/queue.h>
#include <limits.h>
#include <stdio.h>

/* tasks.c */

/* A task is known by its text and by how many equal lines came before, so its file may be edited.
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

struct phrase task_key_format(struct task_key key);

/* A block's file is its length in seconds on one line, and then its tasks, each starting with its key. */
void task_write(FILE *stream, const struct task *task);

/* Cuts the comment off a line, and returns what followed "headroom:", or an empty string. `storage` has room
 * for the line. */
const char *task_options_split(char *line, char *storage);

/* Sets the task's limits, name and input from its options, unquoted as the shell would. Nothing is expanded.
 * The last two point into `storage`, which has room for the options. */
int task_options_apply(struct task *task, char *storage, struct error *error);

/* log.c */

/* Returns a descriptor. Its lock is shared with the tasks that are forked with it, so a batch that was
 * killed keeps its log until its last task has been logged. Without `wait`, that gives -EWOULDBLOCK. */
int log_open(const char *path, bool wait, struct error *error);

int log_mark_start(int fd);

/* The entry for one attempt at a task. `record` may be NULL. A task that is not `finished` is run again by
 * --resume. */
json_t *log_entry_create(const struct task *task, const char *status, bool finished,
                         const struct record *record);

/* Does nothing if `fd` is -1. */
int log_append(int fd, const json_t *entry);

typedef void log_visitor(json_t *entry, void *context);

/* Visits the whole lines from `offset` on, and moves it past them. Damaged lines are skipped. */
int log_read(const char *path, off_t *offset, log_visitor *visit, void *context);

/* What an entry makes of its task: completed, failed, or still waiting. */
enum task_state log_entry_state(const json_t *entry);

/* Sets the state of the tasks that the log shows as finished. */
int log_restore(const char *path, struct task_list *list, bool retry_failed, struct error *error);

/* console.c */

struct console {
    int lock_fd; /* the lock belongs to the process that takes it, and goes when that does */
    bool has_bar;
    double drawn_at;
};

int console_open(struct console *console, bool quiet);
void console_close(struct console *console);

/* Waits for the lock, and clears the bar. */
void console_lock(const struct console *console);
void console_unlock(const struct console *console);

/* A message_print under the lock. */
void console_print(const struct console *console, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Writes the first `file_bytes` of a file, and then `bytes`. If that fails, what was written is taken back so
 * that a second attempt does not double it. That is done only for a file that nobody else added to meanwhile.
 */
int console_copy(int to_fd, int file_fd, off_t file_bytes, const char *bytes, size_t size);

/* Draws the bar, unless a task has the lock or the terminal. `doing` is such as "3 running, waiting for
 * memory". */
void console_draw(struct console *console, const struct task_list *list, double left_sec, const char *doing);

/* One of a task's two output streams, held until the task ends. It arrives through a pipe, so that a full
 * disk is the runner's to deal with and never the task's, and so that `> /dev/stdout` truncates nothing. */
struct spool {
    int pipe_fd; /* -1 once every writer has closed it */
    int to_fd;
    int file_fd; /* what came before `bytes`; on disk, where it does not count against the pool */
    off_t file_bytes;
    bool is_direct; /* the file could take no more, so the output is passed on as it comes */
    int failure;    /* the negative errno with which passing it on failed */
    size_t held_bytes;
    char bytes[1 << 16];
};

/* Returns the pipe's end for the task. Call spool_close whatever it returns. */
int spool_open(struct spool *spool, int to_fd);
void spool_close(struct spool *spool);

/* Call when the pipe is readable. */
void spool_read(struct spool *spool, const struct console *console);

/* Passes on what is held, and returns `failure`. The caller has the console's lock. */
int spool_flush(struct spool *spool);

/* Leaves a process to copy the pipe to a new file for as long as anyone writes, and gives the file's path.
 * The file is removed if it stays empty. */
int spool_detach(const struct spool *spool, char path[PATH_MAX]);
