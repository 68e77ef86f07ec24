/* Tasks that share a forecast, and what has been seen of their relatives in this queue. */
#pragma once

#include "../table.h"
#include <headroom/queue.h>

/* Tasks with one name and one shape of arguments. */
struct hr_family {
    size_t running, settled, completed, ended;
    double high_bytes, cpus; /* the most that one has used */
};

/* Tasks of one family with the same limits and nearly the same input size. */
struct hr_kind {
    struct hr_task example;
    struct hr_family *family;
    struct hr_estimate estimate;
    double urgency;
    bool has_estimate;
    size_t estimated_after; /* this many of the family had ended */
    double estimated_at;
};

struct hr_kinds {
    struct hr_predictor *predictor;
    double budget_bytes;
    struct table families, kinds;
};

/* Adds the kind if it is new. NULL when memory runs out. */
struct hr_kind *hr_kinds_find(struct hr_kinds *kinds, const struct hr_task *task);
void hr_kinds_release(struct hr_kinds *kinds);

/* Forecasts again if the estimate is older than `stale_before`, or enough of the family have ended since. */
int hr_kind_refresh(const struct hr_kinds *kinds, struct hr_kind *kind, double now, double stale_before);

/* The estimate, raised to what running relatives use while none of them has completed. */
struct hr_demand hr_kind_demand(const struct hr_kind *kind);
