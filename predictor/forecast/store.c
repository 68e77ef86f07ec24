/* The runs that a predictor holds. They are kept in buckets of bounded length, so that finding a job's
 * candidates costs the same however many there are. The store also learns how fast each type of node is. */
#include "forecast/store.h"

#include "model/array.h"
#include "model/tuning.h"
#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* An ended run is in one bucket of each kind up to BUCKET_SITE, with the latest runs that share these traits.
 * Running jobs have buckets of their own, so that a large array cannot displace the runs that ended. */
enum bucket_kind {
    BUCKET_NAME,       /* user and name */
    BUCKET_USER,       /* user */
    BUCKET_KIND,       /* user, and name without its tags */
    BUCKET_LASTING,    /* the same, for completed runs that were not brief */
    BUCKET_ARGUMENTS,  /* user, name and arguments */
    BUCKET_REQUEST,    /* user, CPUs, and requested memory and time */
    BUCKET_INPUT,      /* user and input size */
    BUCKET_PROGRAM,    /* name, whoever ran it */
    BUCKET_VALUES,     /* user, name and parameters */
    BUCKET_CATEGORIES, /* user, name and the parameters that are not numbers */
    BUCKET_SIZE,       /* user, name and input size within a factor of four */
    BUCKET_SITE,       /* nothing */
    BUCKET_RUNNING_KIND,
    BUCKET_RUNNING_REQUEST,
    BUCKET_KIND_COUNT,
};

struct bucket {
    size_t count, room;
    struct stored_run **runs; /* oldest first */
};

/* Running estimates for one ordered pair of node types. */
struct node_pair {
    double count, log_ratio, deviation;
};

static bool is_near(double a, double b) {
    return isnan(a) ? isnan(b) : fabs(a - b) < ALIKE_LOG;
}

static bool is_comparable(const struct stored_run *run, const struct stored_run *other) {
    return other->status == HR_COMPLETED && other->traits.keys[HR_ATTR_NODE] &&
           other->traits.keys[HR_ATTR_NODE] != run->traits.keys[HR_ATTR_NODE] &&
           other->traits.keys[HR_ATTR_ARGUMENTS] == run->traits.keys[HR_ATTR_ARGUMENTS] &&
           other->traits.parameters.values == run->traits.parameters.values &&
           is_near(other->traits.log_input, run->traits.log_input) &&
           is_near(other->traits.log_cpus, run->traits.log_cpus);
}

static void pair_learn(struct hash_table *speeds, const struct stored_run *from,
                       const struct stored_run *to) {
    uint64_t key = hr_key_join(from->traits.keys[HR_ATTR_NODE], to->traits.keys[HR_ATTR_NODE]);
    struct node_pair *pair = speeds->count < DEFAULT_CAPACITY
                                 ? hr_table_find_or_add(speeds, key, sizeof *pair)
                                 : hr_table_find(speeds, key);
    if (!pair)
        return;
    if (pair->count == 0)
        pair->deviation = OTHER_JOB_DOUBT;
    double miss = to->log_outcome[HR_TIME] - from->log_outcome[HR_TIME] - pair->log_ratio;
    if (pair->count++ > 0) {
        miss = clamp(miss, -OUTLIER_DEVIATIONS * pair->deviation, OUTLIER_DEVIATIONS * pair->deviation);
        pair->deviation += (fabs(miss) + 1e-3 - pair->deviation) / lesser(pair->count, REMEMBERED_RUNS);
    }
    pair->log_ratio += miss / lesser(pair->count, REMEMBERED_RUNS);
}

/* Compares a run with the others of its name. `speeds` has an entry for each pair of node types. A lack of
 * memory only loses the comparison. */
static void learn_node_speeds(struct hash_table *speeds, const struct stored_run *run,
                              struct stored_run *const *others, size_t count) {
    if (run->status != HR_COMPLETED || !run->traits.keys[HR_ATTR_NODE])
        return;
    for (size_t compared = 0; count > 0 && compared < LEAST_RUNS; count--) {
        const struct stored_run *other = others[count - 1];
        if (!is_comparable(run, other))
            continue;
        pair_learn(speeds, run, other);
        pair_learn(speeds, other, run);
        compared++;
    }
}

struct slowdown hr_node_slowdown(const struct hash_table *speeds, const struct stored_run *run,
                                 uint64_t node) {
    if (!node || !run->traits.keys[HR_ATTR_NODE] || node == run->traits.keys[HR_ATTR_NODE])
        return (struct slowdown){0};
    const struct node_pair *pair = hr_table_find(speeds, hr_key_join(run->traits.keys[HR_ATTR_NODE], node));
    if (!pair)
        return (struct slowdown){.spread = OTHER_JOB_DOUBT};
    return (struct slowdown){pair->log_ratio, pair->deviation};
}

/* These add up to at most STORE_MAX_CANDIDATES, with BUCKET_SIZE counted thrice. */
static const size_t bucket_lengths[BUCKET_KIND_COUNT] = {
    [BUCKET_NAME] = 256,        [BUCKET_USER] = 96,
    [BUCKET_KIND] = 64,         [BUCKET_LASTING] = 8,
    [BUCKET_ARGUMENTS] = 32,    [BUCKET_REQUEST] = 48,
    [BUCKET_INPUT] = 16,        [BUCKET_PROGRAM] = 16,
    [BUCKET_VALUES] = 8,        [BUCKET_CATEGORIES] = 320,
    [BUCKET_SIZE] = 8,          [BUCKET_SITE] = 24,
    [BUCKET_RUNNING_KIND] = 64, [BUCKET_RUNNING_REQUEST] = 16,
};

static uint64_t key_of_log(double logarithm) {
    return isnan(logarithm) ? 0 : (uint64_t)llround(logarithm * 1e6);
}

/* 0 where the traits that a bucket goes by are not known. */
static uint64_t bucket_key(const struct traits *traits, enum bucket_kind kind) {
    uint64_t own = hr_key_join(kind + 1, traits->keys[HR_ATTR_USER]),
             named = hr_key_join(own, traits->keys[HR_ATTR_NAME]);
    switch (kind) {
    case BUCKET_NAME:
        return named;
    case BUCKET_ARGUMENTS:
        return traits->keys[HR_ATTR_ARGUMENTS] ? hr_key_join(named, traits->keys[HR_ATTR_ARGUMENTS]) : 0;
    case BUCKET_VALUES:
        return traits->parameters.values ? hr_key_join(named, traits->parameters.values) : 0;
    case BUCKET_CATEGORIES:
        return traits->parameters.categories ? hr_key_join(named, traits->parameters.categories) : 0;
    case BUCKET_SIZE:
        return isnan(traits->log_input) ? 0 : hr_key_join_number(named, floor(traits->log_input / log(4)));
    case BUCKET_REQUEST:
    case BUCKET_RUNNING_REQUEST:
        own = hr_key_join(hr_key_join(own, key_of_log(traits->log_cpus)),
                          key_of_log(traits->log_request[HR_MEMORY]));
        return hr_key_join(own, key_of_log(traits->log_request[HR_TIME]));
    case BUCKET_INPUT:
        return isnan(traits->log_input) ? 0 : hr_key_join(own, key_of_log(traits->log_input));
    case BUCKET_KIND:
    case BUCKET_LASTING:
    case BUCKET_RUNNING_KIND:
        return hr_key_join(own, traits->name.kind);
    case BUCKET_PROGRAM:
        return hr_key_join(kind + 1, traits->name.kind);
    case BUCKET_SITE:
        return hr_key_join(kind + 1, 0);
    default:
        return own;
    }
}

static bool belongs_in(const struct stored_run *run, enum bucket_kind kind) {
    if (kind == BUCKET_LASTING)
        return run->status == HR_COMPLETED && run->runtime_sec >= LASTING_SEC;
    return (run->status == HR_RUNNING) == (kind > BUCKET_SITE);
}

/* NULL where there is none. */
static struct bucket *bucket_of(const struct hr_predictor *predictor, const struct traits *traits,
                                enum bucket_kind kind) {
    uint64_t key = bucket_key(traits, kind);
    return key ? hr_table_find(&predictor->buckets, key) : NULL;
}

static void bucket_take(struct bucket *bucket, size_t at) {
    memmove(&bucket->runs[at], &bucket->runs[at + 1], (--bucket->count - at) * sizeof(struct stored_run *));
}

/* Ties go by id, so that the order of learning does not matter. */
static bool comes_after(const struct stored_run *a, const struct stored_run *b) {
    if (a->seen_sec != b->seen_sec)
        return a->seen_sec > b->seen_sec;
    return strcmp(a->id, b->id) > 0;
}

static int bucket_put(struct bucket *bucket, struct stored_run *run, size_t length) {
    if (bucket->count == length) {
        if (comes_after(bucket->runs[0], run))
            return 0;
        bucket_take(bucket, 0);
    }
    if (!ARRAY_RESERVE(bucket->runs, bucket->room, bucket->count + 1))
        return -ENOMEM;
    size_t at = bucket->count++;
    for (; at > 0 && comes_after(bucket->runs[at - 1], run); at--)
        bucket->runs[at] = bucket->runs[at - 1];
    bucket->runs[at] = run;
    return 0;
}

static int bucket_add(struct hr_predictor *predictor, struct stored_run *run, enum bucket_kind kind) {
    uint64_t key = belongs_in(run, kind) ? bucket_key(&run->traits, kind) : 0;
    if (!key)
        return 0;
    struct bucket *bucket = hr_table_find_or_add(&predictor->buckets, key, sizeof *bucket);
    return bucket ? bucket_put(bucket, run, bucket_lengths[kind]) : -ENOMEM;
}

static void bucket_remove(struct hr_predictor *predictor, const struct stored_run *run,
                          enum bucket_kind kind) {
    struct bucket *bucket = belongs_in(run, kind) ? bucket_of(predictor, &run->traits, kind) : NULL;
    if (!bucket)
        return;
    size_t after = bucket->count;
    while (after > 0 && bucket->runs[after - 1] != run)
        after--;
    if (after > 0)
        bucket_take(bucket, after - 1);
    if (bucket->count == 0) {
        hr_table_remove(&predictor->buckets, bucket_key(&run->traits, kind));
        free(bucket->runs);
        free(bucket);
    }
}

static void queue_add(struct hr_predictor *predictor, struct stored_run *run) {
    run->older = predictor->newest;
    run->newer = NULL;
    *(run->older ? &run->older->newer : &predictor->oldest) = run;
    predictor->newest = run;
    predictor->count++;
}

static void queue_remove(struct hr_predictor *predictor, struct stored_run *run) {
    *(run->older ? &run->older->newer : &predictor->oldest) = run->newer;
    *(run->newer ? &run->newer->older : &predictor->newest) = run->older;
    predictor->count--;
}

static void forget(struct hr_predictor *predictor, struct stored_run *run) {
    for (enum bucket_kind kind = 0; kind < BUCKET_KIND_COUNT; kind++)
        bucket_remove(predictor, run, kind);
    if (run->id[0])
        hr_table_remove(&predictor->by_id, hr_key_of(run->id, SIZE_MAX));
    queue_remove(predictor, run);
    hr_stored_run_release(run);
}

/* Runs that a tracker relies on go to the back of the queue, so that a flood of others cannot displace them.
 */
static void make_room(struct hr_predictor *predictor) {
    for (size_t requeues = predictor->count; predictor->oldest && predictor->count >= predictor->capacity;) {
        struct stored_run *oldest = predictor->oldest;
        if (oldest->references > 1 && requeues > 0) {
            requeues--;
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
    hr_table_free_values(&predictor->speeds);
    hr_table_free_values(&predictor->relevances);
    free(predictor->by_id.slots);
    free(predictor->buckets.slots);
    free(predictor);
}

int hr_predictor_learn(struct hr_predictor *predictor, const struct hr_run *run) {
    struct stored_run *stored = hr_stored_run_create(run);
    if (!stored)
        return -ENOMEM;
    uint64_t id = hr_key_of(stored->id, SIZE_MAX);
    struct stored_run *replaced = id ? hr_table_find(&predictor->by_id, id) : NULL;
    bool is_new = !replaced || replaced->status != HR_COMPLETED;
    if (replaced)
        forget(predictor, replaced);
    make_room(predictor);
    const struct bucket *alike = bucket_of(predictor, &stored->traits, BUCKET_NAME);
    if (alike && is_new)
        learn_node_speeds(&predictor->speeds, stored, alike->runs, alike->count);
    predictor->generation++;
    queue_add(predictor, stored);
    int result = id ? hr_table_add(&predictor->by_id, id, stored) : 0;
    for (enum bucket_kind kind = 0; result == 0 && kind < BUCKET_KIND_COUNT; kind++)
        result = bucket_add(predictor, stored, kind);
    if (result < 0)
        forget(predictor, stored);
    return result;
}

static size_t add_bucket(const struct hr_predictor *predictor, const struct traits *traits,
                         enum bucket_kind kind, struct candidate *candidates, size_t count) {
    const struct bucket *bucket = bucket_of(predictor, traits, kind);
    /* What only the narrower buckets still hold has dropped off the user's, so it is at least that old. */
    size_t rank = kind > BUCKET_USER && kind < BUCKET_SITE ? bucket_lengths[BUCKET_USER] : 0;
    for (size_t left = bucket ? bucket->count : 0; left > 0; left--) {
        struct stored_run *run = bucket->runs[left - 1];
        if (run->visit != predictor->visits)
            candidates[count++] = (struct candidate){run, rank};
        run->visit = predictor->visits;
        rank++;
    }
    return count;
}

size_t hr_store_candidates(struct hr_predictor *predictor, const struct traits *traits,
                           struct candidate candidates[STORE_MAX_CANDIDATES]) {
    size_t count = 0;
    predictor->visits++;
    for (enum bucket_kind kind = 0; kind < BUCKET_KIND_COUNT; kind++)
        count = add_bucket(predictor, traits, kind, candidates, count);
    /* The job may be at either end of its class of sizes. */
    for (int side = -1; side <= 1; side += 2) {
        struct traits resized = *traits;
        resized.log_input += side * log(4);
        count = add_bucket(predictor, &resized, BUCKET_SIZE, candidates, count);
    }
    return count;
}
