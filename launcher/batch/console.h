/* The batch's stdout and stderr, which its tasks take turns at, with a progress bar on a terminal. */
#pragma once

#include "batch/tasks.h"

struct console {
    int lock_fd; /* the lock belongs to the process that takes it, and goes when that does */
    bool has_bar;
    double drawn_at;
};

int console_open(struct console *console, bool quiet);
void console_close(struct console *console);

/* Waits for the turn, and clears the bar. */
void console_take(const struct console *console);
void console_release(const struct console *console);

/* A message_print in its turn. */
void console_say(const struct console *console, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Writes the first `file_bytes` of a file and then `bytes`. If that fails, and `to_fd` is a file that nobody
 * else added to meanwhile, the part that was written is taken back, so that a second try does not double it.
 */
int console_pass(int to_fd, int file_fd, off_t file_bytes, const char *bytes, size_t size);

/* Draws the bar, unless a task has the turn or the terminal. `doing` is such as "3 running, waiting for
 * memory". */
void console_draw(struct console *console, const struct task_list *list, double left_sec, const char *doing);
