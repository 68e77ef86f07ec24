#include "history/eviction.h"
#include "history/run_folder.h"
#include "os/cleanup.h"
#include "os/clock.h"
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
#define FULL_RUNS 1024

/* mkdir is atomic on every file system. The turn only spares nodes the same work: no run depends on it. */
#define TURN_NAME "merging"
#define TURN_STALE_SEC 60

static bool turn_take(const struct run_folder *run_folder) {
    struct stat status;
    if (mkdirat(run_folder->fd, TURN_NAME, 0700) == 0)
        return true;
    return fstatat(run_folder->fd, TURN_NAME, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           fabs(clock_epoch_sec() - (double)status.st_mtime) > TURN_STALE_SEC &&
           utimensat(run_folder->fd, TURN_NAME, NULL, AT_SYMLINK_NOFOLLOW) == 0;
}

static void turn_end(const struct run_folder *run_folder) {
    unlinkat(run_folder->fd, TURN_NAME, AT_REMOVEDIR);
}

struct copy {
    struct runfile file;
    record_visitor *is_doomed;
    void *context;
    const struct eviction *evicted;
    int64_t place; /* of the next run, as `evicted` has it */
    size_t doomed_count;
};

static void copy_release(struct copy *copy) {
    runfile_release(&copy->file);
}

static int copy_run(const struct packed *packed, void *context) {
    struct copy *copy = context;
    int doomed = copy->is_doomed ? packed_visit(packed, false, copy->is_doomed, copy->context) : 0;
    if (copy->evicted)
        doomed = eviction_has(copy->evicted, copy->place++);
    if (doomed < 0)
        return doomed;
    copy->doomed_count += doomed > 0;
    return doomed > 0 || !copy->file.draft.stream ? 0 : runfile_add(&copy->file, packed);
}

static int copy_commit(const struct run_folder *run_folder, struct copy *copy, uint64_t published_usec) {
    struct runfile_name name;
    if (copy->file.count == 0)
        return 0;
    int result = draft_sync(&copy->file.draft);
    if (result == 0)
        result = run_folder_commit(&copy->file, (double)published_usec / 1e6, &name);
    if (result == 0)
        fsync(run_folder->fd);
    return result;
}

/* Puts one file in place of several, which come oldest first. */
static int replace(const struct run_folder *run_folder, struct run_folder_file *const *files, size_t count,
                   struct copy *copy) {
    int outcomes[MERGE_MAX_FILES],
        result = draft_begin(&copy->file.draft, run_folder->fd, run_folder->file_mode);
    if (result < 0)
        return result;
    for (size_t i = 0; i < count; i++) {
        outcomes[i] = runfile_read(run_folder->fd, files[i]->name.text, copy_run, copy);
        if (outcomes[i] < 0 && outcomes[i] != -ENOENT && outcomes[i] != -EBADMSG)
            return outcomes[i];
    }
    result = copy_commit(run_folder, copy, files[count - 1]->published_usec);
    for (size_t i = 0; i < count && result == 0; i++) {
        if (outcomes[i] == 0)
            unlinkat(run_folder->fd, files[i]->name.text, 0);
        else if (outcomes[i] == -EBADMSG)
            runfile_set_aside(run_folder->fd, files[i]->name.text);
    }
    return result;
}

/* Picks the oldest files with `least` to `most` runs. Returns 0 unless they are worth merging. */
static size_t pick(const struct run_folder_list *list, size_t least, size_t most,
                   struct run_folder_file **picked) {
    size_t count = 0, runs = 0;
    for (size_t i = list->count; i-- > 0 && count < MERGE_MAX_FILES && runs < FULL_RUNS;) {
        if (list->files[i].count >= least && list->files[i].count <= most) {
            picked[count++] = &list->files[i];
            runs += list->files[i].count;
        }
    }
    return count >= MERGE_FROM_FILES || runs >= FULL_RUNS ? count : 0;
}

/* A run's place is its file's number from the oldest on, and then its own number in the file. */
#define PLACE_BITS 32

struct sample {
    struct eviction eviction;
    int64_t place;
};

static int sample_run(const struct packed *packed, void *context) {
    struct sample *sample = context;
    return eviction_add(&sample->eviction, packed, sample->place++);
}

/* Reads the files of one in `stride` stretches of runs. */
static int sample_files(const struct run_folder *run_folder, const struct run_folder_list *list,
                        size_t stride, struct sample *sample) {
    uint64_t turn = random_number() % stride;
    for (size_t i = 0, runs = 0; i < list->count; i++) {
        const struct run_folder_file *file = &list->files[list->count - 1 - i];
        runs += file->count;
        if (runs / FULL_RUNS % stride != turn)
            continue;
        sample->place = (int64_t)i << PLACE_BITS;
        int result = runfile_read(run_folder->fd, file->name.text, sample_run, sample);
        if (result < 0 && result != -EBADMSG)
            return result;
    }
    return 0;
}

static void rewrite_files(const struct run_folder *run_folder, const struct run_folder_list *list,
                          const struct eviction *evicted) {
    for (size_t i = 0; i < evicted->count; i++) {
        int64_t number = evicted->runs[i].place >> PLACE_BITS;
        if (i > 0 && evicted->runs[i - 1].place >> PLACE_BITS == number)
            continue;
        CLEANUP(copy_release) struct copy copy = {.evicted = evicted, .place = number << PLACE_BITS};
        struct run_folder_file *file = &list->files[list->count - 1 - (size_t)number];
        utimensat(run_folder->fd, TURN_NAME, NULL, AT_SYMLINK_NOFOLLOW);
        replace(run_folder, &file, 1, &copy);
    }
}

static size_t count_runs(const struct run_folder_list *list) {
    size_t runs = 0;
    for (size_t i = 0; i < list->count; i++)
        runs += list->files[i].count;
    return runs;
}

/* The files are listed again, since another node may have evicted before this one got its turn. */
static void evict(const struct run_folder *run_folder, size_t most_runs) {
    CLEANUP(run_folder_list_release) struct run_folder_list list = {0};
    struct sample sample = {0};
    size_t stored = run_folder_list(run_folder, &list) < 0 ? 0 : count_runs(&list);
    size_t excess = eviction_due(stored, most_runs), stride = eviction_stride(stored, excess);
    /* A file's name may claim runs that damage has taken, so a whole reading is counted anew. */
    if (excess > 0 && sample_files(run_folder, &list, stride, &sample) == 0) {
        eviction_choose(&sample.eviction,
                        stride > 1 ? excess : eviction_due(sample.eviction.count, most_runs));
        rewrite_files(run_folder, &list, &sample.eviction);
    }
    eviction_release(&sample.eviction);
}

void run_folder_compact(const struct run_folder *run_folder, size_t most_runs) {
    CLEANUP(run_folder_list_release) struct run_folder_list list = {0};
    CLEANUP(copy_release) struct copy copy = {0};
    struct run_folder_file *picked[MERGE_MAX_FILES];
    if (run_folder_list(run_folder, &list) < 0)
        return;
    size_t count = pick(&list, SMALL_RUNS, FULL_RUNS - 1, picked);
    if (count == 0)
        count = pick(&list, 0, SMALL_RUNS - 1, picked);
    bool is_full = eviction_due(count_runs(&list), most_runs) > 0;
    if ((count == 0 && !is_full) || !turn_take(run_folder))
        return;
    if (count > 0)
        replace(run_folder, picked, count, &copy);
    if (is_full)
        evict(run_folder, most_runs);
    turn_end(run_folder);
}

static int purge_file(const struct run_folder *run_folder, struct run_folder_file *file,
                      record_visitor *is_doomed, void *context) {
    CLEANUP(copy_release) struct copy copy = {.is_doomed = is_doomed, .context = context};
    int result = runfile_read(run_folder->fd, file->name.text, copy_run, &copy);
    if (result < 0 && result != -ENOENT && result != -EBADMSG)
        return result;
    utimensat(run_folder->fd, TURN_NAME, NULL, AT_SYMLINK_NOFOLLOW);
    return copy.doomed_count > 0 ? replace(run_folder, &file, 1, &copy) : 0;
}

int run_folder_purge(const struct run_folder *run_folder, record_visitor *is_doomed, void *context) {
    /* A merge at the same time would bring the runs back. */
    for (double deadline = clock_monotonic_sec() + TURN_STALE_SEC + 5; !turn_take(run_folder);
         clock_sleep(0.05)) {
        if (faccessat(run_folder->fd, ".", W_OK, 0) < 0)
            return -errno;
        if (clock_monotonic_sec() > deadline)
            return -EBUSY;
    }
    CLEANUP(run_folder_list_release) struct run_folder_list list = {0};
    int result = run_folder_list(run_folder, &list);
    for (size_t i = 0; i < list.count && result == 0; i++)
        result = purge_file(run_folder, &list.files[i], is_doomed, context);
    turn_end(run_folder);
    return result;
}
