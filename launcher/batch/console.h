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

/* Copies a file from its start to a descriptor. */
int console_copy(int from_fd, int to_fd);

/* Draws the bar, unless a task has the turn. `doing` is such as "3 running, waiting for memory". */
void console_draw(struct console *console, const struct task_list *list, double left_sec, const char *doing);
