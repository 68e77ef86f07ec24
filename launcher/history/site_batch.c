/* Adds many runs to a site's history: those of a log, or those that release 0.1 stored. They wait in memory,
 * and are written user by user. */
#include "history/site.h"

#include "history/repeats.h"
#include "os/array.h"
#include "os/cleanup.h"
#include "os/folder.h"
#include "text/hash.h"
#include <errno.h>
#include <string.h>
#include <sys/param.h>

#define MOST_BYTES (64 << 20)

struct batched_run {
    struct packed packed;
    const char *user; /* in `packed` */
    double start_sec;
    uint64_t id;
};

static int add_packed(const struct packed *packed, void *context) {
    struct site_batch *batch = context;
    struct batched_run run = {0};
    struct unpacked unpacked;
    const struct hr_job *job = &unpacked.record.run.job;
    int result = ARRAY_GROW(batch->runs, batch->count) ? packed_copy(packed, &run.packed) : -ENOMEM;
    if (result < 0 || (result = record_peek(&run.packed, &unpacked)) < 0) {
        packed_release(&run.packed);
        return result;
    }
    batch->runs[batch->count++] =
        (struct batched_run){run.packed, job->user ? job->user : "", job->start_sec, hash_text(job->id)};
    batch->bytes += packed->size + sizeof run;
    return batch->bytes > MOST_BYTES ? site_batch_flush(batch) : 0;
}

int site_batch_add(struct site_batch *batch, const struct record *record) {
    CLEANUP(packed_release) struct packed packed = {0};
    struct site_record stripped;
    if (record->part.count > 0) {
        batch->new_count++;
        return site_publish(batch->site, record);
    }
    int result = adder_pack(site_record_of(record, &stripped), &packed);
    return result < 0 ? result : add_packed(&packed, batch);
}

/* A file is dated by its latest run, so that an old log does not hide recent runs from a forecast. */
static int write_user(struct site_batch *batch, const struct batched_run *runs, size_t count) {
    AUTO_CLOSE int fd = site_open_user(batch->site, runs->user, true);
    CLEANUP(adder_release) struct run_adder adder = {{{fd, 0644}}, true, .has_read = batch->keeps_all};
    int result = MIN(fd, 0);
    for (size_t i = 0; i < count && result >= 0; i++) {
        result = adder_add(&adder, &runs[i].packed);
        size_t new_count = adder.file.count;
        if (result >= 0 && (new_count == RUNFILE_FULL_RUNS || i + 1 == count) &&
            (result = adder_commit(&adder, runs[i].start_sec)) == 0)
            batch->new_count += new_count;
    }
    if (result == 0 && batch->keeps_all)
        result = run_folder_sync(&adder.file.folder); /* the originals are about to go */
    if (result == 0)
        run_folder_compact(&adder.file.folder, SITE_MAX_USER_RUNS, NULL);
    return result;
}

static int by_user_then_start(const void *left, const void *right) {
    const struct batched_run *a = left, *b = right;
    int order = strcmp(a->user, b->user);
    return order ? order : 2 * ORDER(a->start_sec, b->start_sec) + ORDER(a->id, b->id);
}

int site_batch_flush(struct site_batch *batch) {
    int result = 0;
    if (batch->runs)
        qsort(batch->runs, batch->count, sizeof *batch->runs, by_user_then_start);
    for (size_t first = 0, end = 0; batch->runs && first < batch->count && result == 0; first = end) {
        while (end < batch->count && strcmp(batch->runs[end].user, batch->runs[first].user) == 0)
            end++;
        result = write_user(batch, &batch->runs[first], end - first);
    }
    site_batch_release(batch);
    return result;
}

void site_batch_release(struct site_batch *batch) {
    for (size_t i = 0; i < batch->count; i++)
        packed_release(&batch->runs[i].packed);
    free(batch->runs);
    *batch = (struct site_batch){batch->site, .new_count = batch->new_count, batch->keeps_all};
}

static int move_files(struct site *site, const struct run_folder *folder, struct file_list *list) {
    CLEANUP(site_batch_release) struct site_batch batch = {site, .keeps_all = true};
    for (size_t i = 0; i < list->count; i++) {
        int result = runfile_read(folder->fd, list->files[i].name.text, add_packed, &batch);
        if (result < 0 && result != -EBADMSG)
            return result;
        list->files[i].needs_rewrite = result < 0;
    }
    int result = site_batch_flush(&batch);
    for (size_t i = 0; i < list->count && result == 0; i++) {
        if (list->files[i].needs_rewrite)
            runfile_set_aside(folder->fd, list->files[i].name.text);
        else if (unlinkat(folder->fd, list->files[i].name.text, 0) < 0 && errno != ENOENT)
            result = -errno;
    }
    return result;
}

struct migration {
    struct site *site;
    size_t folders_left;
};

static int migrate_folder(const struct run_folder *folder, void *context) {
    struct migration *migration = context;
    CLEANUP(file_list_release) struct file_list list = {0};
    int result = migration->folders_left > 0 ? run_folder_list(folder, &list) : 0;
    if (result < 0 || list.count == 0)
        return result;
    if (!run_folder_lock(folder))
        return errno == EACCES ? -EACCES : 0;
    migration->folders_left--;
    result = move_files(migration->site, folder, &list);
    run_folder_unlock(folder);
    return result;
}

int site_migrate(struct site *site, size_t most_folders) {
    return site_each_folder(site, SITE_OLD, migrate_folder, &(struct migration){site, most_folders});
}
