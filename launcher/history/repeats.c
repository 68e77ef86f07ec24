#include "history/repeats.h"

#include "os/array.h"
#include "os/cleanup.h"
#include "text/hash.h"
#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

/* A log's clock is another machine's, and counts whole seconds. */
#define CLOCK_SLACK_SEC 60.0
#define ROUNDING_SEC 2.0

/* Two logs tell of one try if their times overlap by this share. */
#define SAME_TRY_SHARE 0.8

/* A command stands for its job if the script around it took no more than this. */
#define SCRIPT_SHARE 0.1
#define SCRIPT_SEC 30.0
#define SCRIPT_BYTES (32 << 20)

/* sacct cuts a name to this many letters, unless it is told otherwise. */
#define SURE_LETTERS 9

/* A record is compared with this many of its number before and after it. */
#define NEARBY 8

static uint64_t hash_start(const char *text, size_t length) {
    char start[128];
    *(char *)mempcpy(start, text ? text : "", text ? strnlen(text, MIN(length, sizeof start - 1)) : 0) = '\0';
    return *start ? hash_text(start) | 1 : 0;
}

/* PBS writes its server's name after a job's number, in full or not. */
static uint64_t hash_number(const char *id) {
    const char *dot = id ? strchr(id, '.') : NULL;
    return hash_start(id, dot && !isdigit((unsigned char)dot[1]) ? (size_t)(dot - id) : SIZE_MAX);
}

void repeats_numbers(const struct record *record, uint64_t numbers[2]) {
    const char *job_id = hr_job_text(&record->run.job, HR_ATTR_JOB_ID);
    numbers[1] = hash_number(job_id);
    numbers[0] = record->scheduler_job ? hash_number(record->scheduler_job) : numbers[1];
}

static struct record_digest digest_of(const struct record *record) {
    const struct hr_run *run = &record->run;
    const char *job_id = hr_job_text(&run->job, HR_ATTR_JOB_ID);
    struct hr_attribute try;
    if (!job_id && !record->scheduler_job)
        return (struct record_digest){0};
    /* A log counts only the tries that it has. */
    bool knows_try = record->mode && hr_job_get(&run->job, "try", &try);
    uint64_t numbers[2];
    repeats_numbers(record, numbers);
    return (struct record_digest){.numbers = {numbers[0], numbers[1]},
                                  run->peak_bytes,
                                  (uint32_t)hash_start(hr_job_text(&run->job, HR_ATTR_CLUSTER), SIZE_MAX),
                                  (uint32_t)hash_start(run->job.label, SURE_LETTERS),
                                  (uint32_t)hash_start(run->job.user, SURE_LETTERS),
                                  run->job.start_sec,
                                  run->job.start_sec + run->runtime_sec + record->stopped_sec +
                                      record->held_sec,
                                  knows_try ? (int)fmin(fmax(try.number, 0), INT32_MAX) : -1,
                                  run->status,
                                  !record->mode      ? SOURCE_LOG
                                  : run->job.command ? SOURCE_PREFIX
                                                     : SOURCE_HOOKS,
                                  .has_job_id = job_id,
                                  .misses_nodes = run->missing_count > 0};
}

int repeats_add(struct repeats *repeats, const struct record *record, size_t position, enum want want) {
    struct record_digest added = digest_of(record);
    if (!added.numbers[0])
        return 0;
    if (!ARRAY_GROW(repeats->records, repeats->count))
        return -ENOMEM;
    added.position = position;
    added.want = want;
    repeats->records[repeats->count++] = added;
    return 1;
}

static bool differ(uint32_t a, uint32_t b) {
    return a && b && a != b;
}

/* For two records with one number: how far apart in time they are, or INFINITY if they cannot be one try.
 * Records from before there was a job_id are never taken for each other, so an old history keeps every run.
 */
static double distance_sec(const struct record_digest *a, const struct record_digest *b) {
    /* With the cluster known the number is enough, so a job that was renamed is still found. */
    bool is_sure = a->cluster && b->cluster && a->numbers[0] == b->numbers[0];
    if (!(a->has_job_id || b->has_job_id) || differ(a->cluster, b->cluster) ||
        (!is_sure && differ(a->label, b->label)) || (a->try >= 0 && b->try >= 0 && a->try != b->try))
        return INFINITY;
    double gap_sec = fmax(a->start_sec, b->start_sec) - fmin(a->end_sec, b->end_sec);
    if (a->source != b->source)
        return gap_sec <= CLOCK_SLACK_SEC ? gap_sec : INFINITY;
    double longer_sec = fmax(a->end_sec - a->start_sec, b->end_sec - b->start_sec);
    bool coincide = -gap_sec >= SAME_TRY_SHARE * longer_sec - ROUNDING_SEC && gap_sec <= 0;
    return coincide && a->source != SOURCE_PREFIX && (is_sure || !differ(a->user, b->user)) ? gap_sec
                                                                                            : INFINITY;
}

static bool is_partial(const struct record_digest *record) {
    return record->misses_nodes || record->status == HR_LOST || record->status == HR_RUNNING;
}

/* The records of whole jobs that have one number, by their starts. */
struct whole_jobs {
    struct record_digest **all;
    size_t count;
};

/* Finds the record that is nearest in time to `to`, among those around position `at` whose source is in the
 * set `sources`. Returns NULL if none can be of the same try. */
static struct record_digest **find_nearest(const struct whole_jobs *wholes, size_t at,
                                           const struct record_digest *to, unsigned sources) {
    struct record_digest **nearest = NULL;
    double least_sec = INFINITY;
    for (size_t i = at - MIN(at, NEARBY); i < MIN(at + NEARBY + 1, wholes->count); i++) {
        const struct record_digest *other = wholes->all[i];
        double sec = other != to && !other->repeat_of && sources & 1U << other->source
                         ? distance_sec(to, other)
                         : INFINITY;
        if (sec < least_sec) {
            least_sec = sec;
            nearest = &wholes->all[i];
        }
    }
    return nearest;
}

static void drop(struct record_digest *repeat, struct record_digest *kept, bool can_complete) {
    const struct record_digest *whole = repeat->completed_by ? repeat->completed_by : repeat;
    repeat->repeat_of = kept;
    if (can_complete && is_partial(kept) && kept->status != HR_RUNNING && !is_partial(whole) &&
        whole->has_job_id)
        kept->completed_by = whole;
}

static bool is_better(const struct record_digest *a, const struct record_digest *b) {
    int order = 4 * ORDER(a->has_job_id, b->has_job_id) + 2 * ORDER(is_partial(b), is_partial(a)) +
                ORDER(!b->peak_bytes, !a->peak_bytes);
    return order ? order > 0 : a < b;
}

/* Tries can follow within seconds, so the hooks' record and a log's must each be the other's nearest. */
static void resolve_wholes(const struct whole_jobs *wholes) {
    for (size_t i = 0; i < wholes->count; i++)
        for (struct record_digest *own = wholes->all[i], **other;
             !own->repeat_of && (other = find_nearest(wholes, i, own, 1U << own->source));)
            if (is_better(own, *other))
                drop(*other, own, false);
            else
                drop(own, *other, false);
    for (size_t i = 0; i < wholes->count; i++) {
        struct record_digest *own = wholes->all[i];
        struct record_digest **log = own->source == SOURCE_HOOKS && !own->repeat_of
                                         ? find_nearest(wholes, i, own, 1U << SOURCE_LOG)
                                         : NULL;
        if (log &&
            find_nearest(wholes, (size_t)(log - wholes->all), *log, 1U << SOURCE_HOOKS) == &wholes->all[i])
            drop(*log, own, true);
    }
}

static bool fills_time(const struct record_digest *command, const struct record_digest *job) {
    return command->status == HR_LOST || command->status == HR_RUNNING ||
           command->end_sec - command->start_sec >=
               (1 - SCRIPT_SHARE) * (job->end_sec - job->start_sec) - SCRIPT_SEC;
}

static bool stands_for(const struct record_digest *command, const struct record_digest *job) {
    bool hit_limit = job->status == HR_OOM || job->status == HR_TIMEOUT;
    return fills_time(command, job) &&
           (is_partial(command) ||
            ((!hit_limit || command->status == job->status) &&
             (double)command->peak_bytes + SCRIPT_BYTES >= (1 - SCRIPT_SHARE) * (double)job->peak_bytes));
}

/* The commands of one try. */
struct try_commands {
    struct record_digest *first;
    size_t count;
    bool is_wanted, is_running;
};

static bool prefers_commands(const struct try_commands *commands, const struct record_digest *job) {
    if (commands->is_wanted != (job->want != WANT_NOT))
        return commands->is_wanted;
    if (commands->count == 1 && stands_for(commands->first, job))
        return true;
    return job->want != WANT_WHOLE_JOB && (commands->count > 1 || job->source == SOURCE_LOG);
}

/* The first pass counts each try's commands, and the second drops either them or the whole job's record. */
static void resolve_commands(const struct digest_key *keys, size_t count, const struct whole_jobs *wholes,
                             struct try_commands *tries) {
    for (int pass = 0; pass < 2; pass++)
        for (size_t i = 0, at = 0; i < count; i++) {
            struct record_digest *own = keys[i].record, **job;
            at += own->source != SOURCE_PREFIX;
            if (own->source != SOURCE_PREFIX || own->repeat_of || !(job = find_nearest(wholes, at, own, ~0U)))
                continue;
            struct try_commands *try = &tries[job - wholes->all];
            if (pass == 0)
                *try = (struct try_commands){try->first ? try->first : own, try->count + 1,
                                             try->is_wanted || own->want,
                                             try->is_running || own->status == HR_RUNNING};
            own->is_one_of_several = try->count > 1;
            if (pass == 1 && (*job)->status != HR_RUNNING && !prefers_commands(try, *job))
                drop(own, *job, false);
        }
    for (size_t i = 0; i < wholes->count; i++) {
        struct record_digest *job = wholes->all[i], *first = tries[i].first;
        if (first && (job->status != HR_RUNNING || tries[i].is_running) && prefers_commands(&tries[i], job))
            drop(job, first, tries[i].count == 1 && fills_time(first, job));
    }
}

static int resolve_number(const struct digest_key *keys, size_t count) {
    AUTO_FREE struct record_digest **all = calloc(count, sizeof(struct record_digest *));
    AUTO_FREE struct try_commands *tries = calloc(count, sizeof *tries);
    struct whole_jobs wholes = {all};
    if (!all || !tries)
        return -ENOMEM;
    for (size_t i = 0; i < count; i++)
        if (keys[i].record->source != SOURCE_PREFIX)
            all[wholes.count++] = keys[i].record;
    resolve_wholes(&wholes);
    resolve_commands(keys, count, &wholes, tries);
    return 0;
}

static int by_number_then_start(const void *left, const void *right) {
    const struct digest_key *a = left, *b = right;
    return 4 * ORDER(a->number, b->number) + 2 * ORDER(a->record->start_sec, b->record->start_sec) +
           ORDER(a->record, b->record);
}

/* A task of an array has two numbers, and a log may give either. */
int repeats_resolve(struct repeats *repeats) {
    struct digest_key *keys = repeats->keys = calloc(2 * repeats->count + 1, sizeof *keys);
    int result = keys ? 0 : -ENOMEM;
    for (size_t i = 0; keys && i < repeats->count; i++) {
        struct record_digest *record = &repeats->records[i];
        keys[repeats->key_count++] = (struct digest_key){record->numbers[0], record};
        if (record->numbers[1] && record->numbers[1] != record->numbers[0])
            keys[repeats->key_count++] = (struct digest_key){record->numbers[1], record};
    }
    if (keys)
        qsort(keys, repeats->key_count, sizeof *keys, by_number_then_start);
    for (size_t first = 0, end = 0; first < repeats->key_count && result == 0; first = end) {
        while (end < repeats->key_count && keys[end].number == keys[first].number)
            end++;
        result = end - first > 1 ? resolve_number(keys + first, end - first) : 0;
    }
    return result;
}

/* Returns the position that a key would have among the sorted keys. */
static size_t find_key(const struct repeats *repeats, const struct digest_key *key) {
    size_t low = 0, high = repeats->key_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (by_number_then_start(&repeats->keys[middle], key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool repeats_have(const struct repeats *repeats, const struct record *record) {
    struct record_digest own = digest_of(record);
    for (size_t n = 0; n < COUNT_OF(own.numbers) && own.numbers[n]; n++) {
        size_t at = find_key(repeats, &(struct digest_key){own.numbers[n], &own});
        for (size_t i = at - MIN(at, NEARBY); i < MIN(at + NEARBY, repeats->key_count); i++)
            if (repeats->keys[i].number == own.numbers[n] &&
                isfinite(distance_sec(&own, repeats->keys[i].record)))
                return true;
    }
    return false;
}

void repeats_release(struct repeats *repeats) {
    free(repeats->records);
    free(repeats->keys);
    *repeats = (struct repeats){0};
}
