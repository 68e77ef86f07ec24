/* The waiting tasks, in one line for each kind, so that a pass costs the same however many there are. */
#pragma once

#include "kinds.h"

/* Only so many lines, the oldest, are looked at in a pass. */
#define HR_BACKLOG_WINDOW 512

struct hr_line {
    struct hr_kind *kind;
    size_t wave; /* tasks added between the same two passes */
    size_t arrival;
    size_t *tags;
    size_t first, count, capacity; /* the tags from `first` to `count` wait */
    struct hr_promise promise;
    struct hr_line *next;
};

/* Starts as {0}. */
struct hr_backlog {
    bool keeps_order;
    struct hr_line *oldest, *newest;
    struct table open; /* this wave's lines, by kind */
    size_t wave, arrivals, waiting;
};

int hr_backlog_add(struct hr_backlog *backlog, struct hr_kind *kind, size_t tag);
size_t hr_backlog_take(struct hr_backlog *backlog, struct hr_line *line);
void hr_backlog_release(struct hr_backlog *backlog);

/* Ends the wave, and lists the oldest lines that are not empty. Returns how many. */
size_t hr_backlog_window(struct hr_backlog *backlog, struct hr_line *window[HR_BACKLOG_WINDOW]);

/* Earlier waves first. Within one: no forecast first, then the most urgent, then the largest input. */
void hr_backlog_rank(struct hr_line **window, size_t count);
