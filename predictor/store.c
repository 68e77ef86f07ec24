#include "store.h"
#include "model/numbers.h"
#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_CAPACITY = 512 };

/* These add up to STORE_MAX_CANDIDATES. */
static const size_t shelf_lengths[SHELF_KIND_COUNT] = {
    [SHELF_NAME] = 256,   [SHELF_USER] = 128, [SHELF_ARGUMENTS] = 32,
    [SHELF_REQUEST] = 32, [SHELF_INPUT] = 16, [SHELF_PROGRAM] = 16,
};

static uint64_t key_of_log(double logarithm) {
    return isnan(logarithm) ? 0 : (uint64_t)llround(logarithm * 1e6);
}

/* 0 where the traits that a shelf goes by are not known. */
static uint64_t shelf_key(const struct traits *traits, enum shelf_kind kind) {
    uint64_t own = hr_key_join(kind + 1, traits->user);
    switch (kind) {
    case SHELF_NAME:
        return hr_key_join(own, traits->name);
    case SHELF_ARGUMENTS:
        return traits->arguments ? hr_key_join(hr_key_join(own, traits->name), traits->arguments) : 0;
    case SHELF_REQUEST:
        own = hr_key_join(own, key_of_log(traits->log_cpus));
        return isnan(traits->log_request[RUNTIME])
                   ? 0
                   : hr_key_join(own, key_of_log(traits->log_request[RUNTIME]));
    case SHELF_INPUT:
        return isnan(traits->log_input) ? 0 : hr_key_join(own, key_of_log(traits->log_input));
    case SHELF_PROGRAM:
        return hr_key_join(kind + 1, traits->name);
    default:
        return own;
    }
}

struct shelf *hr_store_shelf(const struct hr_predictor *predictor, const struct traits *traits,
                             enum shelf_kind kind) {
    uint64_t key = shelf_key(traits, kind);
    return key ? hr_table_find(&predictor->shelves, key) : NULL;
}

static void shelf_take(struct shelf *shelf, size_t at) {
    memmove(&shelf->runs[at], &shelf->runs[at + 1], (--shelf->count - at) * sizeof(struct known *));
}

/* Ties go by id, so that the order of learning does not matter. */
static bool comes_after(const struct known *a, const struct known *b) {
    if (a->seen_sec != b->seen_sec)
        return a->seen_sec > b->seen_sec;
    return strcmp(a->id, b->id) > 0;
}

static int shelf_put(struct shelf *shelf, struct known *run, size_t length) {
    if (shelf->count == length) {
        if (comes_after(shelf->runs[0], run))
            return 0;
        shelf_take(shelf, 0);
    }
    if (shelf->count == shelf->room) {
        size_t room = shelf->room ? 2 * shelf->room : 2;
        struct known **runs = realloc(shelf->runs, room * sizeof(struct known *));
        if (!runs)
            return -ENOMEM;
        *shelf = (struct shelf){shelf->count, room, runs};
    }
    size_t at = shelf->count++;
    for (; at > 0 && comes_after(shelf->runs[at - 1], run); at--)
        shelf->runs[at] = shelf->runs[at - 1];
    shelf->runs[at] = run;
    return 0;
}

static int shelve(struct hr_predictor *predictor, struct known *run, enum shelf_kind kind) {
    uint64_t key = shelf_key(&run->traits, kind);
    if (!key)
        return 0;
    struct shelf *shelf = hr_table_find(&predictor->shelves, key);
    if (!shelf) {
        shelf = calloc(1, sizeof *shelf);
        if (!shelf || hr_table_add(&predictor->shelves, key, shelf) < 0) {
            free(shelf);
            return -ENOMEM;
        }
    }
    return shelf_put(shelf, run, shelf_lengths[kind]);
}

static void unshelve(struct hr_predictor *predictor, const struct known *run, enum shelf_kind kind) {
    struct shelf *shelf = hr_store_shelf(predictor, &run->traits, kind);
    if (!shelf)
        return;
    size_t after = shelf->count;
    while (after > 0 && shelf->runs[after - 1] != run)
        after--;
    if (after > 0)
        shelf_take(shelf, after - 1);
    if (shelf->count == 0) {
        hr_table_remove(&predictor->shelves, shelf_key(&run->traits, kind));
        free(shelf->runs);
        free(shelf);
    }
}

static void queue_add(struct hr_predictor *predictor, struct known *run) {
    run->older = predictor->newest;
    run->newer = NULL;
    *(run->older ? &run->older->newer : &predictor->oldest) = run;
    predictor->newest = run;
    predictor->count++;
}

static void queue_remove(struct hr_predictor *predictor, struct known *run) {
    *(run->older ? &run->older->newer : &predictor->oldest) = run->newer;
    *(run->newer ? &run->newer->older : &predictor->newest) = run->older;
    predictor->count--;
}

static void forget(struct hr_predictor *predictor, struct known *run) {
    for (enum shelf_kind kind = 0; kind < SHELF_KIND_COUNT; kind++)
        unshelve(predictor, run, kind);
    if (run->id[0])
        hr_table_remove(&predictor->by_id, hr_key_of(run->id, SIZE_MAX));
    queue_remove(predictor, run);
    hr_known_release(run);
}

/* Runs that a tracker relies on go to the back of the queue, so that a flood of others cannot displace them.
 */
static void make_room(struct hr_predictor *predictor) {
    for (size_t reprieves = predictor->count; predictor->oldest && predictor->count >= predictor->capacity;) {
        struct known *oldest = predictor->oldest;
        if (oldest->holders > 1 && reprieves > 0) {
            reprieves--;
            queue_remove(predictor, oldest);
            queue_add(predictor, oldest);
        } else {
            forget(predictor, oldest);
        }
    }
}

struct hr_predictor *hr_predictor_create(void) {
    struct hr_predictor *predictor = calloc(1, sizeof *predictor);
    if (predictor)
        predictor->capacity = DEFAULT_CAPACITY;
    return predictor;
}

void hr_predictor_set_capacity(struct hr_predictor *predictor, size_t runs) {
    predictor->capacity = runs;
}

void hr_predictor_destroy(struct hr_predictor *predictor) {
    if (!predictor)
        return;
    while (predictor->newest)
        forget(predictor, predictor->newest);
    hr_node_speeds_clear(&predictor->speeds);
    free(predictor->by_id.slots);
    free(predictor->shelves.slots);
    free(predictor);
}

int hr_predictor_learn(struct hr_predictor *predictor, const struct hr_run *run) {
    struct known *known = hr_known_create(run);
    if (!known)
        return -ENOMEM;
    uint64_t id = hr_key_of(known->id, SIZE_MAX);
    struct known *replaced = id ? hr_table_find(&predictor->by_id, id) : NULL;
    bool is_news = !replaced || replaced->status != HR_COMPLETED;
    if (replaced)
        forget(predictor, replaced);
    make_room(predictor);
    const struct shelf *alike = hr_store_shelf(predictor, &known->traits, SHELF_NAME);
    if (alike && is_news)
        hr_node_speeds_learn(&predictor->speeds, known, alike->runs, alike->count);
    predictor->lessons++;
    queue_add(predictor, known);
    int result = id ? hr_table_add(&predictor->by_id, id, known) : 0;
    for (enum shelf_kind kind = 0; result == 0 && kind < SHELF_KIND_COUNT; kind++)
        result = shelve(predictor, known, kind);
    if (result < 0)
        forget(predictor, known);
    return result;
}

size_t hr_store_candidates(struct hr_predictor *predictor, const struct traits *traits,
                           struct candidate candidates[STORE_MAX_CANDIDATES]) {
    size_t count = 0;
    uint64_t visit = ++predictor->visits;
    for (enum shelf_kind kind = 0; kind < SHELF_KIND_COUNT; kind++) {
        const struct shelf *shelf = hr_store_shelf(predictor, traits, kind);
        /* What only the narrower shelves still hold has dropped off the user's, so it is at least that old.
         */
        size_t rank = kind > SHELF_USER ? shelf_lengths[SHELF_USER] : 0;
        for (size_t left = shelf ? shelf->count : 0; left > 0; left--) {
            struct known *run = shelf->runs[left - 1];
            if (run->visit != visit)
                candidates[count++] = (struct candidate){run, rank};
            run->visit = visit;
            rank += run->status != HR_RUNNING;
        }
    }
    return count;
}
