/* A batch's waiting tasks, grouped into blocks for a cluster. */
#pragma once

#include "batch/batch.h"

/* For a task with neither a forecast nor --time. */
#define LAYOUT_ASSUMED_SEC 600.0

enum length_source { LENGTH_FORECAST, LENGTH_REQUEST, LENGTH_ASSUMED, LENGTH_SOURCE_COUNT };

struct layout {
    struct hr_cluster cluster;
    struct task **tasks;     /* by block, and within one by start */
    struct hr_piece *pieces; /* of each of those */
    size_t count;
    struct hr_block *blocks;
    size_t block_count;
    size_t by_source[LENGTH_SOURCE_COUNT];
    double cache_room_bytes; /* for each block, whose tasks may look things up in the same files */
};

/* Called for each task that can never run. The reason says what it needs and what there is. */
typedef void layout_refusal(struct task *task, const char *reason, void *context);

int layout_create(struct layout *layout, const struct batch *batch, layout_refusal *refuse, void *context);
void layout_release(struct layout *layout);

/* What to ask the scheduler for: the block's own needs with a margin, in whole CPUs and MiB. */
struct hr_request layout_request(const struct layout *layout, const struct hr_block *block);
