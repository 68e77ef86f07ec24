#include "history/eviction.h"

#include "os/array.h"
#include "text/hash.h"
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#define SLACK_ONE_IN 256
#define MOST_SLACK_RUNS 512
#define LEAST_SAMPLE_RUNS 8192
#define SAMPLED_FOR_EACH_DROPPED 16

/* The newest runs stay whatever they cost, or a history full of long jobs could never learn a short one. */
#define NEWEST_ONE_IN 10

/* Runs of one name and cost are worth less each once there are this many newer ones. */
#define FULL_WORTH_RUNS 10

size_t eviction_due(size_t stored, size_t most_runs) {
    return stored > most_runs + MIN(most_runs / SLACK_ONE_IN, MOST_SLACK_RUNS) ? stored - most_runs : 0;
}

size_t eviction_stride(size_t stored, size_t excess) {
    return MAX(stored / MAX(SAMPLED_FOR_EACH_DROPPED * excess, LEAST_SAMPLE_RUNS), 1);
}

/* Rounded up to a power of 4 from 1 s, so that among runs of much the same cost the oldest goes first. */
static float cost_sec(const struct hr_run *run) {
    return (float)exp2(2 * ceil(log2(fmax(fmax(run->runtime_sec, run->cpu_sec), 1)) / 2));
}

int eviction_add(struct eviction *eviction, const struct packed *packed, int64_t place) {
    struct unpacked unpacked;
    const struct hr_run *run = &unpacked.record.run;
    if (!ARRAY_GROW(eviction->runs, eviction->count))
        return -ENOMEM;
    eviction->runs[eviction->count++] = record_peek(packed, &unpacked) < 0
                                            ? (struct eviction_run){place}
                                            : (struct eviction_run){place,
                                                                    run->job.start_sec,
                                                                    hash_text(run->job.name),
                                                                    hash_text(run->job.id),
                                                                    unpacked.revision,
                                                                    cost_sec(run)};
    return 0;
}

static int by_place(const void *left, const void *right) {
    const struct eviction_run *a = left, *b = right;
    return ORDER(a->place, b->place);
}

static int by_start(const void *left, const void *right) {
    const struct eviction_run *a = left, *b = right;
    return a->start_sec != b->start_sec ? ORDER(a->start_sec, b->start_sec) : by_place(a, b);
}

static int compare_kinds(const struct eviction_run *a, const struct eviction_run *b) {
    return a->name_hash != b->name_hash ? ORDER(a->name_hash, b->name_hash) : ORDER(a->cost_sec, b->cost_sec);
}

static int by_kind_then_newest(const void *left, const void *right) {
    int order = compare_kinds(left, right);
    return order ? order : -by_start(left, right);
}

static int by_worth(const void *left, const void *right) {
    const struct eviction_run *a = left, *b = right;
    return a->worth != b->worth ? ORDER(a->worth, b->worth) : by_start(a, b);
}

static int by_id_then_latest(const void *left, const void *right) {
    const struct eviction_run *a = left, *b = right;
    return 4 * ORDER(a->id_hash, b->id_hash) + 2 * ORDER(b->revision, a->revision) + by_place(a, b);
}

/* A kill can leave a run in two files, and an outcome leaves the earlier `lost` behind. Such copies go first.
 */
static void devalue_copies(struct eviction_run *runs, size_t count) {
    qsort(runs, count, sizeof *runs, by_id_then_latest);
    for (size_t i = 1; i < count; i++)
        if (runs[i].id_hash == runs[i - 1].id_hash)
            runs[i] = (struct eviction_run){runs[i].place, .id_hash = runs[i].id_hash};
}

static void set_worths(struct eviction_run *runs, size_t count) {
    devalue_copies(runs, count);
    qsort(runs, count, sizeof *runs, by_kind_then_newest);
    for (size_t i = 0, rank = 0; i < count; i++) {
        rank = i > 0 && compare_kinds(&runs[i - 1], &runs[i]) == 0 ? rank + 1 : 1;
        runs[i].worth = runs[i].cost_sec * fminf(FULL_WORTH_RUNS / (float)rank, 1);
    }
}

void eviction_choose(struct eviction *eviction, size_t excess) {
    struct eviction_run *runs = eviction->runs;
    size_t count = eviction->count;
    eviction->count = excess = MIN(excess, count);
    if (excess == 0)
        return;
    size_t newest = (count - excess + NEWEST_ONE_IN - 1) / NEWEST_ONE_IN;
    set_worths(runs, count);
    qsort(runs, count, sizeof *runs, by_start);
    qsort(runs, count - newest, sizeof *runs, by_worth);
    qsort(runs, excess, sizeof *runs, by_place);
}

bool eviction_has(const struct eviction *chosen, int64_t place) {
    struct eviction_run key = {place};
    return chosen->count > 0 && bsearch(&key, chosen->runs, chosen->count, sizeof key, by_place);
}
