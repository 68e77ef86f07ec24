/* Merges, rewrites and evicts the files of a run folder. */
#include "history/eviction.h"
#include "history/run_folder.h"
#include "os/cleanup.h"
#include "os/clock.h"
#include "os/folder.h"
#include "os/random.h"
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <sys/stat.h>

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
    for (const struct listed_file *file = list->files; file < list->files + list->count && runs < most_runs;
         file++) {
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
