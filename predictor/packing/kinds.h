/* Tasks that share a forecast, and what has been seen of their group in this queue. */
#pragma once

#include "model/hash_table.h"
#include <headroom/queue.h>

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
