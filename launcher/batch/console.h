/* The batch's stdout and stderr, which one task at a time may write, with a progress bar on a terminal. */
#pragma once

#include "batch/tasks.h"
#include <limits.h>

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

/* Writes the first `file_bytes` of a file and then `bytes`. If that fails, and `to_fd` is a file that nobody
 * else added to meanwhile, the part that was written is taken back, so that a second attempt does not double
 * it.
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
