/* A batch's waiting tasks, grouped into blocks for a cluster. */
#include "batch/batch.h"

#include "os/array.h"
#include "text/units.h"
#include <errno.h>
#include <math.h>

#define MEMORY_MARGIN 1.25
#define SUPERVISION_BYTES (128.0 * MIB)

/* The upper end of a forecast never rules a task out, so it is cut to what a node and the queue allow. */
static enum length_source shape_piece(const struct task *task, const struct hr_estimate *estimate,
                                      const struct hr_cluster *cluster, struct hr_piece *piece) {
    const struct hr_limits *limits = &task->work.limits;
    bool is_known = estimate->similar_runs > 0, has_length = isfinite(estimate->typical_sec);
    double cpus =
        limits->request_cpus > 0 ? limits->request_cpus : fmin(estimate->demand.cpus, cluster->node.cpus);
    double bytes = is_known || limits->request_bytes ? hr_demand_peak_bytes(&estimate->demand)
                                                     : cluster->node.bytes * cpus / cluster->node.cpus;
    double longest_sec = cluster->limit_sec - HR_BLOCK_OVERHEAD_SEC;
    double length_sec = fmax(has_length ? estimate->demand.length_sec : LAYOUT_ASSUMED_SEC, task->least_sec);
    *piece = (struct hr_piece){{floor(fmin(bytes, cluster->node.bytes)), cpus},
                               fmax(fmin(length_sec, longest_sec), has_length ? estimate->typical_sec : 0),
                               !has_length};
    return !has_length ? LENGTH_ASSUMED : is_known ? LENGTH_FORECAST : LENGTH_REQUEST;
}

static int add_piece(struct layout *layout, struct hr_queue *queue, struct task *task, struct error *reason) {
    struct hr_estimate estimate;
    struct hr_piece *piece = &layout->pieces[layout->count];
    if (hr_queue_estimate(queue, &task->work, &estimate) < 0)
        return -ENOMEM;
    enum length_source source = shape_piece(task, &estimate, &layout->cluster, piece);
    if (hr_piece_misfit(piece, &layout->cluster) != HR_FITS)
        return error_set(
            reason, -E2BIG, "it %s %s, but the queue allows %s, of which a block needs %s for itself",
            source == LENGTH_FORECAST ? "is forecast to take" : "asks for",
            duration_format(piece->length_sec).text, duration_format(layout->cluster.limit_sec).text,
            duration_format(HR_BLOCK_OVERHEAD_SEC).text);
    layout->by_source[source]++;
    layout->cache_room_bytes = fmax(layout->cache_room_bytes, estimate.cache_room_bytes);
    layout->tasks[layout->count++] = task;
    return 0;
}

struct placed_task {
    struct hr_piece piece;
    struct task *task;
};

static int by_block_and_start(const void *left, const void *right) {
    const struct placed_task *a = left, *b = right;
    if (a->piece.block != b->piece.block)
        return ORDER(a->piece.block, b->piece.block);
    return a->piece.start_sec != b->piece.start_sec ? ORDER(a->piece.start_sec, b->piece.start_sec)
                                                    : ORDER(a->task, b->task);
}

static int place_pieces(struct layout *layout) {
    AUTO_FREE struct placed_task *placed = calloc(layout->count + 1, sizeof *placed);
    if (!placed ||
        hr_plan(&layout->cluster, layout->pieces, layout->count, layout->blocks, &layout->block_count) < 0)
        return -ENOMEM;
    for (size_t i = 0; i < layout->count; i++)
        placed[i] = (struct placed_task){layout->pieces[i], layout->tasks[i]};
    qsort(placed, layout->count, sizeof *placed, by_block_and_start);
    for (size_t i = 0; i < layout->count; i++) {
        layout->pieces[i] = placed[i].piece;
        layout->tasks[i] = placed[i].task;
    }
    return 0;
}

int layout_create(struct layout *layout, struct batch *batch) {
    const struct task_list *list = &batch->list;
    const struct hr_cluster *cluster = &batch->cluster;
    size_t most = list->in_state[TASK_WAITING] + 1;
    *layout =
        (struct layout){*cluster, calloc(most, sizeof(struct task *)), calloc(most, sizeof *layout->pieces),
                        .blocks = calloc(most, sizeof *layout->blocks)};
    struct hr_queue *queue = hr_queue_create(batch->predictor, &(struct hr_queue_settings){cluster->node});
    bool has_memory = queue && layout->tasks && layout->pieces && layout->blocks;
    for (size_t i = 0; has_memory && i < list->count; i++) {
        struct task *task = &list->tasks[i];
        struct error reason;
        if (task->state != TASK_WAITING)
            continue;
        int result = batch_rules_out(batch, task, cluster->node, "a node", &reason)
                         ? -E2BIG
                         : add_piece(layout, queue, task, &reason);
        if (result == -E2BIG)
            batch_refuse(batch, task, reason.text);
        has_memory = result != -ENOMEM;
    }
    hr_queue_destroy(queue);
    return has_memory ? place_pieces(layout) : -ENOMEM;
}

void layout_release(struct layout *layout) {
    free(layout->tasks);
    free(layout->pieces);
    free(layout->blocks);
    *layout = (struct layout){0};
}

struct hr_request layout_request(const struct layout *layout, const struct hr_block *block) {
    struct hr_amount node = layout->cluster.node;
    double bytes =
        fmin(MEMORY_MARGIN * block->amount.bytes + layout->cache_room_bytes + SUPERVISION_BYTES, node.bytes);
    return (struct hr_request){(uint64_t)fmax(floor(bytes / MIB), 1) * MIB, block->length_sec,
                               fmin(ceil(block->amount.cpus - 1e-6), ceil(node.cpus))};
}
