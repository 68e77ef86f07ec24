/* Merges and rewrites the files of a run folder. From a full one it evicts the runs that cost least to learn
 * again. */
#include "history/pack.h"
#include "history/run_folder.h"
#include "os/array.h"
#include "os/cleanup.h"
#include "os/clock.h"
#include "os/folder.h"
#include "os/random.h"
#include "text/hash.h"
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>

struct eviction_run {
    int64_t place; /* where the caller keeps it; grows with the order of storing */
    double start_sec;
    uint64_t name_hash, id_hash;
    int64_t revision;
    float cost_sec, worth;
};

/* The runs among which to choose. Starts as {0}. */
struct eviction {
    struct eviction_run *runs;
    size_t count;
};

#define SLACK_ONE_IN 256
#define MOST_SLACK_RUNS 512
#define LEAST_SAMPLE_RUNS 8192
#define SAMPLED_FOR_EACH_DROPPED 16

/* The newest runs stay whatever they cost, or a history full of long jobs could never learn a short one. */
#define NEWEST_ONE_IN 10

/* Runs of one name and cost are worth less each once there are this many newer ones. */
#define FULL_WORTH_RUNS 10

/* How many runs to drop now. A large history may pass its limit a little, so that it drops many at once. */
static size_t eviction_due(size_t stored, size_t most_runs) {
    return stored > most_runs + MIN(most_runs / SLACK_ONE_IN, MOST_SLACK_RUNS) ? stored - most_runs : 0;
}

/* A sample of one in this many stored runs is enough to choose `excess` of them. */
static size_t eviction_stride(size_t stored, size_t excess) {
    return MAX(stored / MAX(SAMPLED_FOR_EACH_DROPPED * excess, LEAST_SAMPLE_RUNS), 1);
}

/* Rounded up to a power of 4 from 1 s, so that among runs of much the same cost the oldest goes first. */
static float cost_sec(const struct hr_run *run) {
    return (float)exp2(2 * ceil(log2(fmax(fmax(run->runtime_sec, run->cpu_sec), 1)) / 2));
}

/* A damaged run is evicted first. */
static int eviction_add(struct eviction *eviction, const struct packed *packed, int64_t place) {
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

/* Leaves only the runs to drop, in the order of their places. */
static void eviction_choose(struct eviction *eviction, size_t excess) {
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

static bool eviction_has(const struct eviction *chosen, int64_t place) {
    struct eviction_run key = {place};
    return chosen->count > 0 && bsearch(&key, chosen->runs, chosen->count, sizeof key, by_place);
}

/* Single runs are merged into small files, and small files into full ones, which stay. So a run is copied
 * twice, and 100,000 runs make about a hundred files. */
#define MERGE_FROM_FILES 32
#define MERGE_MAX_FILES 512
#define SMALL_RUNS 32

/* mkdir is atomic on every file system. The lock only keeps nodes from doing the same work twice: no run
 * depends on it. */
#define LOCK_NAME "merging"
#define LOCK_STALE_SEC 60

bool run_folder_lock(const struct run_folder *folder) {
    struct stat status;
    if (mkdirat(folder->fd, LOCK_NAME, 0700) == 0)
        return true;
    return errno == EEXIST && fstatat(folder->fd, LOCK_NAME, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           fabs(clock_epoch_sec() - (double)status.st_mtime) > LOCK_STALE_SEC &&
           utimensat(folder->fd, LOCK_NAME, NULL, AT_SYMLINK_NOFOLLOW) == 0;
}

static int await_lock(const struct run_folder *folder) {
    for (double deadline = clock_monotonic_sec() + LOCK_STALE_SEC + 5; !run_folder_lock(folder);
         clock_sleep(0.05)) {
        if (errno != EEXIST && errno != ENOENT)
            return -errno;
        if (clock_monotonic_sec() > deadline)
            return -EBUSY;
    }
    return 0;
}

void run_folder_unlock(const struct run_folder *folder) {
    unlinkat(folder->fd, LOCK_NAME, AT_REMOVEDIR);
}

/* Which runs to leave out when files are rewritten. */
struct rewrite {
    struct runfile *file; /* NULL only to count them */
    record_visitor *is_dropped;
    void *context;
    const struct eviction *evicted;
    int64_t place; /* of the next run, as `evicted` has it */
    size_t dropped_count;
};

static int check_run(const struct packed *packed, void *context) {
    struct unpacked unpacked;
    (void)context;
    return record_peek(packed, &unpacked);
}

static int copy_run(const struct packed *packed, void *context) {
    struct rewrite *copy = context;
    int dropped = copy->is_dropped ? packed_visit(packed, false, copy->is_dropped, copy->context)
                                   : check_run(packed, NULL);
    if (copy->evicted)
        dropped = eviction_has(copy->evicted, copy->place++);
    if (dropped < 0)
        return dropped;
    copy->dropped_count += dropped > 0;
    return dropped > 0 || !copy->file ? 0 : runfile_add(copy->file, packed);
}

/* Puts one file in place of several, which come oldest first. The caller has the lock, which this keeps
 * fresh. */
static int replace(const struct run_folder *folder, const struct listed_file *const *files, size_t count,
                   struct rewrite copy) {
    CLEANUP(runfile_release) struct runfile file = {*folder};
    int outcomes[MERGE_MAX_FILES];
    copy.file = &file;
    utimensat(folder->fd, LOCK_NAME, NULL, AT_SYMLINK_NOFOLLOW);
    for (size_t i = 0; i < count; i++) {
        outcomes[i] = runfile_read(folder->fd, files[i]->name.text, copy_run, &copy);
        if (outcomes[i] < 0 && outcomes[i] != -EBADMSG)
            return outcomes[i];
    }
    int result = runfile_commit(&file, files[count - 1]->published_sec);
    if (result == 0)
        result = run_folder_sync(folder);
    for (size_t i = 0; i < count && result == 0; i++) {
        result = outcomes[i] == 0 ? file_remove(folder->fd, files[i]->name.text)
                                  : runfile_set_aside(folder->fd, files[i]->name.text);
    }
    return result;
}

bool run_folder_rewrite_flagged(const struct run_folder *folder, const struct file_list *list,
                                size_t most_runs, size_t *damaged_count) {
    size_t runs = 0;
    bool has_changed = false;
    for (size_t i = 0; i < list->count && runs < most_runs; i++) {
        const struct listed_file *file = &list->files[i];
        if (!file->needs_rewrite)
            continue;
        runs += file->count;
        *damaged_count += runfile_read(folder->fd, file->name.text, check_run, NULL) == -EBADMSG;
        if (!run_folder_lock(folder))
            continue;
        has_changed |= replace(folder, &file, 1, (struct rewrite){0}) == 0;
        run_folder_unlock(folder);
    }
    return has_changed;
}

/* Picks the oldest files with `least` to `most` runs. Returns 0 unless they are worth merging. */
static size_t pick(const struct file_list *list, size_t least, size_t most,
                   const struct listed_file **picked) {
    size_t count = 0, runs = 0;
    for (size_t i = list->count; i-- > 0 && count < MERGE_MAX_FILES && runs < RUNFILE_FULL_RUNS;) {
        if (list->files[i].count >= least && list->files[i].count <= most) {
            picked[count++] = &list->files[i];
            runs += list->files[i].count;
        }
    }
    return count >= MERGE_FROM_FILES || runs >= RUNFILE_FULL_RUNS ? count : 0;
}

/* A run's place is its file's number from the oldest on, and then its own number in the file. */
#define PLACE_BITS 32

struct eviction_sample {
    struct eviction eviction;
    int64_t place;
};

static int sample_run(const struct packed *packed, void *context) {
    struct eviction_sample *sample = context;
    return eviction_add(&sample->eviction, packed, sample->place++);
}

/* Reads the files of one in `stride` stretches of runs. */
static int sample_files(const struct run_folder *folder, const struct file_list *list, size_t stride,
                        struct eviction_sample *sample) {
    uint64_t phase = random_number() % stride;
    for (size_t i = 0, runs = 0; i < list->count; i++) {
        const struct listed_file *file = &list->files[list->count - 1 - i];
        runs += file->count;
        if (runs / RUNFILE_FULL_RUNS % stride != phase)
            continue;
        sample->place = (int64_t)i << PLACE_BITS;
        int result = runfile_read(folder->fd, file->name.text, sample_run, sample);
        if (result < 0 && result != -EBADMSG)
            return result;
    }
    return 0;
}

/* Returns how many runs it dropped. */
static int rewrite_files(const struct run_folder *folder, const struct file_list *list,
                         const struct eviction *evicted) {
    size_t first = 0;
    for (size_t end = 0; first < evicted->count; first = end) {
        int64_t number = evicted->runs[first].place >> PLACE_BITS;
        while (end < evicted->count && evicted->runs[end].place >> PLACE_BITS == number)
            end++;
        const struct listed_file *file = &list->files[list->count - 1 - (size_t)number];
        if (replace(folder, &file, 1, (struct rewrite){.evicted = evicted, .place = number << PLACE_BITS}) <
            0)
            break;
    }
    return (int)first;
}

/* The files are listed again, since another process may have evicted before this one got the lock. */
static int evict(const struct run_folder *folder, size_t most_runs) {
    CLEANUP(file_list_release) struct file_list list = {0};
    struct eviction_sample sample = {0};
    size_t stored = run_folder_list(folder, &list) < 0 ? 0 : list.run_count;
    size_t excess = eviction_due(stored, most_runs), stride = eviction_stride(stored, excess);
    int count = 0;
    /* A file's name may claim runs that damage has taken, so a whole reading is counted anew. */
    if (excess > 0 && sample_files(folder, &list, stride, &sample) == 0) {
        eviction_choose(&sample.eviction,
                        stride > 1 ? excess : eviction_due(sample.eviction.count, most_runs));
        count = rewrite_files(folder, &list, &sample.eviction);
    }
    free(sample.eviction.runs);
    return count;
}

static size_t pick_for_merge(const struct file_list *list, const struct listed_file **picked) {
    size_t count = pick(list, SMALL_RUNS, RUNFILE_FULL_RUNS - 1, picked);
    return count > 0 ? count : pick(list, 0, SMALL_RUNS - 1, picked);
}

bool file_list_needs_compacting(const struct file_list *list, size_t most_runs) {
    const struct listed_file *picked[MERGE_MAX_FILES];
    return pick_for_merge(list, picked) > 0 || eviction_due(list->run_count, most_runs) > 0;
}

/* Evicting comes first, so that no run is copied only to be dropped. */
bool run_folder_compact(const struct run_folder *folder, size_t most_runs, int *evicted_count) {
    CLEANUP(file_list_release) struct file_list list = {0};
    const struct listed_file *picked[MERGE_MAX_FILES];
    if (run_folder_list(folder, &list) < 0 || !file_list_needs_compacting(&list, most_runs) ||
        !run_folder_lock(folder))
        return false;
    int evicted = evict(folder, most_runs);
    file_list_release(&list);
    size_t count = run_folder_list(folder, &list) < 0 ? 0 : pick_for_merge(&list, picked);
    bool has_merged = count > 0 && replace(folder, picked, count, (struct rewrite){0}) == 0;
    run_folder_unlock(folder);
    if (evicted_count)
        *evicted_count += evicted;
    return evicted > 0 || has_merged;
}

static int purge_file(const struct run_folder *folder, const struct listed_file *file,
                      record_visitor *is_dropped, void *context) {
    struct rewrite copy = {.is_dropped = is_dropped, .context = context};
    int result = runfile_read(folder->fd, file->name.text, copy_run, &copy);
    if (result < 0 && result != -EBADMSG)
        return result;
    utimensat(folder->fd, LOCK_NAME, NULL, AT_SYMLINK_NOFOLLOW);
    return copy.dropped_count > 0 ? replace(folder, &file, 1, copy) : 0;
}

int run_folder_purge(const struct run_folder *folder, record_visitor *is_dropped, void *context) {
    int result = folder->fd < 0 ? -ENOENT
                                : await_lock(folder); /* a merge at the same time would bring the runs back */
    if (result < 0)
        return folder->fd < 0 ? 0 : result;
    CLEANUP(file_list_release) struct file_list list = {0};
    result = run_folder_list(folder, &list);
    for (size_t i = 0; i < list.count && result == 0; i++)
        result = purge_file(folder, &list.files[i], is_dropped, context);
    run_folder_unlock(folder);
    return result;
}

/* A disk with no room for the lock has none for a merge either. */
int run_folder_empty(const struct run_folder *folder) {
    if (folder->fd < 0)
        return 0;
    int locked = await_lock(folder);
    if (locked < 0 && locked != -ENOSPC && locked != -EDQUOT)
        return locked;
    int result = folder_each_match(folder->fd, ".", "*", file_remove);
    if (locked == 0)
        run_folder_unlock(folder);
    return result;
}
