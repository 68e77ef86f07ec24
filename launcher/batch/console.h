/* The batch's stdout and stderr, which one task at a time may write, with a progress bar on a terminal. */
#pragma once

#include "batch/tasks.h"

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
 * else added to meanwhile, the part that was written is taken back, so that a second try does not double it.
 */
int console_copy(int to_fd, int file_fd, off_t file_bytes, const char *bytes, size_t size);

/* Draws the bar, unless a task has the lock or the terminal. `doing` is such as "3 running, waiting for
 * memory". */
void console_draw(struct console *console, const struct task_list *list, double left_sec, const char *doing);
