/* The waiting tasks, in one list for each kind, so that a pass costs the same however many there are. */
#pragma once

#include "packing/kinds.h"

/* Only so many lists, the oldest, are looked at in a pass. */
#define BACKLOG_WINDOW 512

struct waiting_list {
    struct task_kind *kind;
    size_t wave; /* tasks added between the same two passes */
    size_t arrival;
    size_t *tags;
    size_t first, count, capacity; /* the tags from `first` to `count` wait */
    struct hr_promise promise;
    struct waiting_list *next;
};

/* Starts as {0}. */
struct backlog {
    bool keeps_order;
    struct waiting_list *oldest, *newest;
    struct hash_table open; /* this wave's lists, by kind */
    size_t wave, arrivals, waiting;
};

int hr_backlog_add(struct backlog *backlog, struct task_kind *kind, size_t tag);
size_t hr_backlog_take(struct backlog *backlog, struct waiting_list *list);
void hr_backlog_release(struct backlog *backlog);

/* Ends the wave, and gives the oldest lists that are not empty. Returns how many. */
size_t hr_backlog_window(struct backlog *backlog, struct waiting_list *window[BACKLOG_WINDOW]);

/* Earlier waves first. Within one: no forecast first, then the most urgent, then the largest input. */
void hr_backlog_rank(struct waiting_list **window, size_t count);
