/* Plays the tasks out on a wave of nodes. At first each goes to the fullest node that it fits; after that, a
 * node with room takes the longest task that fits its time left. What is left over makes the next wave. */
#include "model/tuning.h"
#include <errno.h>
#include <headroom/packing.h>
#include <math.h>
#include <stdlib.h>

size_t hr_ramp_workers(const struct hr_ramp *ramp) {
    if (!ramp->has_started || ramp->workers == 0)
        return 1;
    double workers = (double)ramp->workers, threads = (double)ramp->threads, items = (double)ramp->items;
    double useful = INFINITY;
    if (ramp->item_sec > 0) {
        double done_meanwhile = round(ramp->delay_sec * workers * threads / ramp->item_sec);
        useful = ceil(fmax(items - done_meanwhile, 0) / threads);
    }
    double bound = fmin((double)ramp->most_workers, fmax(ceil(items / threads), workers));
    return (size_t)fmin(fmin(2 * workers, bound), fmax(useful, workers));
}

struct piece_end {
    double t_sec;
    const struct hr_piece *piece;
};

struct planner {
    const struct hr_cluster *cluster;
    struct hr_piece **order; /* longest first */
    size_t *next;            /* toward the first unplaced piece at or after each position */
    size_t count;
    struct piece_end *heap;
    size_t heap_count;
    struct hr_block *blocks;
    struct hr_amount *used; /* of each block, now */
    size_t block_count;
};

double hr_block_sec(struct hr_overallocation curve, double task_sec) {
    return task_sec * (curve.high + (curve.low - curve.high) * exp(-curve.decay_per_sec * task_sec));
}

static enum hr_misfit misfit(const struct hr_piece *piece, struct hr_amount used, struct hr_amount node,
                             double left_sec) {
    return used.bytes + piece->amount.bytes > node.bytes       ? HR_TOO_MUCH_MEMORY
           : used.cpus + piece->amount.cpus > node.cpus + 1e-6 ? HR_TOO_MANY_CPUS
           : piece->length_sec > left_sec                      ? HR_TOO_LONG
                                                               : HR_FITS;
}

enum hr_misfit hr_piece_misfit(const struct hr_piece *piece, const struct hr_cluster *cluster) {
    return misfit(piece, (struct hr_amount){0}, cluster->node, cluster->limit_sec - HR_BLOCK_OVERHEAD_SEC);
}

static double time_left_sec(const struct planner *planner, size_t block, double t_sec) {
    return planner->blocks[block].allowed_sec - HR_BLOCK_OVERHEAD_SEC - t_sec;
}

static bool fits(const struct planner *planner, size_t at, size_t block, double t_sec) {
    return !misfit(planner->order[at], planner->used[block], planner->cluster->node,
                   time_left_sec(planner, block, t_sec));
}

static size_t first_unplaced(struct planner *planner, size_t at) {
    for (size_t *next = planner->next; next[at] != at; at = next[at])
        next[at] = next[next[at]];
    return at;
}

static void heap_push(struct planner *planner, struct piece_end ending) {
    size_t at = planner->heap_count++;
    for (; at > 0 && planner->heap[(at - 1) / 2].t_sec > ending.t_sec; at = (at - 1) / 2)
        planner->heap[at] = planner->heap[(at - 1) / 2];
    planner->heap[at] = ending;
}

static struct piece_end heap_pop(struct planner *planner) {
    struct piece_end *heap = planner->heap, first = heap[0], last = heap[--planner->heap_count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < planner->heap_count; at = child) {
        child += child + 1 < planner->heap_count && heap[child + 1].t_sec < heap[child].t_sec;
        if (last.t_sec <= heap[child].t_sec)
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return first;
}

static void place(struct planner *planner, size_t at, size_t index, double t_sec) {
    struct hr_piece *piece = planner->order[at];
    struct hr_block *block = &planner->blocks[index];
    struct hr_amount *used = &planner->used[index];
    planner->next[at] = at + 1;
    piece->block = index;
    piece->start_sec = t_sec;
    *used = (struct hr_amount){used->bytes + piece->amount.bytes, used->cpus + piece->amount.cpus};
    block->pieces++;
    block->guesses += piece->is_guess;
    block->amount =
        (struct hr_amount){fmax(block->amount.bytes, used->bytes), fmax(block->amount.cpus, used->cpus)};
    block->longest_sec = fmax(block->longest_sec, piece->length_sec);
    block->shortest_sec = fmin(block->shortest_sec, piece->length_sec);
    block->busy_sec = fmax(block->busy_sec, t_sec + piece->length_sec);
    heap_push(planner, (struct piece_end){t_sec + piece->length_sec, piece});
}

static double whole_minutes(double work_sec, double most_sec) {
    return fmin(60 * ceil((work_sec + HR_BLOCK_OVERHEAD_SEC) / 60), most_sec);
}

static size_t open_block(struct planner *planner, double task_sec) {
    double wanted_sec =
        fmax(hr_block_sec(HR_OVERALLOCATION, task_sec), SHORTEST_BLOCK_SEC - HR_BLOCK_OVERHEAD_SEC);
    planner->blocks[planner->block_count] = (struct hr_block){
        .shortest_sec = INFINITY, .allowed_sec = whole_minutes(wanted_sec, planner->cluster->limit_sec)};
    return planner->block_count++;
}

static size_t find_fullest(const struct planner *planner, size_t first_block, size_t at) {
    size_t fullest = HR_NO_BLOCK;
    for (size_t block = first_block; block < planner->block_count; block++)
        if (fits(planner, at, block, 0) &&
            (fullest == HR_NO_BLOCK || planner->used[block].cpus > planner->used[fullest].cpus))
            fullest = block;
    return fullest;
}

static void start_wave(struct planner *planner) {
    size_t first_block = planner->block_count, misses = 0;
    for (size_t at = 0; misses < MAX_MISSES && (at = first_unplaced(planner, at)) < planner->count; at++) {
        size_t block = find_fullest(planner, first_block, at);
        if (block == HR_NO_BLOCK && planner->block_count - first_block < planner->cluster->nodes)
            block = open_block(planner, planner->order[at]->length_sec);
        if (block == HR_NO_BLOCK)
            misses++;
        else
            place(planner, at, block, 0);
    }
}

static size_t first_within(const struct planner *planner, double length_sec) {
    size_t low = 0, high = planner->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (planner->order[middle]->length_sec > length_sec)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void refill(struct planner *planner, struct piece_end ending) {
    size_t block = ending.piece->block, misses = 0;
    planner->used[block].bytes -= ending.piece->amount.bytes;
    planner->used[block].cpus -= ending.piece->amount.cpus;
    size_t at = first_within(planner, time_left_sec(planner, block, ending.t_sec));
    for (; misses < MAX_MISSES && (at = first_unplaced(planner, at)) < planner->count; at++) {
        if (fits(planner, at, block, ending.t_sec))
            place(planner, at, block, ending.t_sec);
        else
            misses++;
    }
}

static int by_longest(const void *left, const void *right) {
    const struct hr_piece *a = *(struct hr_piece *const *)left, *b = *(struct hr_piece *const *)right;
    if (a->length_sec != b->length_sec)
        return a->length_sec > b->length_sec ? -1 : 1;
    if (a->amount.cpus != b->amount.cpus)
        return a->amount.cpus > b->amount.cpus ? -1 : 1;
    return (a > b) - (a < b);
}

static void plan(struct planner *planner, struct hr_piece *pieces, size_t count) {
    for (size_t i = 0; i < count; i++) {
        pieces[i].block = HR_NO_BLOCK;
        if (hr_piece_misfit(&pieces[i], planner->cluster) == HR_FITS)
            planner->order[planner->count++] = &pieces[i];
    }
    qsort(planner->order, planner->count, sizeof(struct hr_piece *), by_longest);
    for (size_t i = 0; i <= planner->count; i++)
        planner->next[i] = i;
    while (first_unplaced(planner, 0) < planner->count)
        for (start_wave(planner); planner->heap_count > 0;)
            refill(planner, heap_pop(planner));
    for (struct hr_block *block = planner->blocks; block < planner->blocks + planner->block_count; block++)
        block->length_sec = block->guesses
                                ? block->allowed_sec
                                : whole_minutes(BLOCK_TIME_MARGIN * block->busy_sec, block->allowed_sec);
}

int hr_plan(const struct hr_cluster *cluster, struct hr_piece *pieces, size_t count, struct hr_block *blocks,
            size_t *block_count) {
    struct planner planner = {
        .cluster = cluster,
        .order = calloc(count + 1, sizeof(struct hr_piece *)),
        .next = calloc(count + 1, sizeof *planner.next),
        .heap = calloc(count + 1, sizeof *planner.heap),
        .used = calloc(count + 1, sizeof *planner.used),
        .blocks = blocks,
    };
    bool has_memory = planner.order && planner.next && planner.heap && planner.used;
    if (has_memory) {
        plan(&planner, pieces, count);
        *block_count = planner.block_count;
    }
    free(planner.order);
    free(planner.next);
    free(planner.heap);
    free(planner.used);
    return has_memory ? 0 : -ENOMEM;
}
