/* The waiting tasks of a queue. Tasks of one kind share a forecast and a list, so that a pass costs the same
 * however many there are. */
#pragma once

#include "model/hash_table.h"
#include <headroom/queue.h>
#include <math.h>

static inline void demand_raise(struct hr_demand *demand, double least_bytes) {
    for (size_t i = 0; i < HR_DEMAND_STEPS; i++)
        demand->bytes[i] = fmax(demand->bytes[i], least_bytes);
}

/* Tasks with one name and one shape of arguments. */
struct task_group {
    size_t running, settled, completed, ended;
    double high_bytes, cpus; /* the most that one has used */
};

/* Tasks of one group with the same limits and nearly the same input size. */
struct task_kind {
    struct hr_task example;
    struct task_group *group;
    struct hr_estimate estimate;
    double urgency;
    bool has_estimate;
    size_t estimated_after; /* this many of the group had ended */
    double estimated_at;
};

struct task_kinds {
    struct hr_predictor *predictor;
    double budget_bytes;
    struct hash_table groups, kinds;
};

/* Adds the kind if it is new. NULL when memory runs out. */
struct task_kind *hr_kinds_find(struct task_kinds *kinds, const struct hr_task *task);
void hr_kinds_release(struct task_kinds *kinds);

/* Forecasts again if the estimate is older than `stale_before`, or enough of the group have ended since. */
int hr_kind_refresh(const struct task_kinds *kinds, struct task_kind *kind, double now, double stale_before);

/* The estimate, raised to what the group's running tasks use while none of them has completed. */
struct hr_demand hr_kind_demand(const struct task_kind *kind);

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
