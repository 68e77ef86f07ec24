/* Adds single runs and checkpoints to a site's history, and reads and purges all its folders. */
#include "history/site.h"

#include "history/home.h"
#include "os/cleanup.h"
#include "os/clock.h"
#include "os/folder.h"
#include "os/random.h"
#include <errno.h>
#include <string.h>
#include <sys/param.h>

/* A node's checkpoints of running jobs are kept apart, so that none ever becomes a run. */
#define WATCHED_FOLDER "watched"
#define WATCHED_STALE_SEC 600

/* Finding the stale checkpoints means reading all of them, and a user may have thousands of jobs. So few jobs
 * do it. */
#define TIDY_ONE_IN 64

const struct record *site_record_of(const struct record *record, struct site_record *stripped) {
    struct record *kept = &stripped->record;
    *kept = *record;
    kept->run.job.command = kept->run.job.arguments = kept->run.job.folder = NULL;
    record_mask_names(kept, &stripped->texts);
    memset(kept->neighbours, 0, sizeof kept->neighbours);
    kept->run.job.extra = stripped->attributes;
    kept->run.job.extra_count = 0;
    kept->run.job.extra_capacity = HR_ATTRIBUTE_COUNT;
    for (size_t i = 0; i < record->run.job.extra_count; i++)
        if (hr_attribute_find(record->run.job.extra[i].key) &&
            hr_attribute_find(record->run.job.extra[i].key) != hr_attribute_describe(HR_ATTR_UNVARIED))
            hr_job_set(&kept->run.job, &record->run.job.extra[i]);
    kept->events = stripped->events;
    kept->event_count = MIN(record->event_count, RECORD_MAX_EVENTS);
    for (size_t i = 0; i < kept->event_count; i++) {
        stripped->events[i] = record->events[i];
        stripped->events[i].reason = NULL;
    }
    return kept;
}

int site_publish(struct site *site, const struct record *record) {
    struct site_record stripped;
    CLEANUP(packed_release) struct packed merged = {0};
    if (record->run.status == HR_RUNNING)
        return 0;
    AUTO_CLOSE int fd = site_open_user(site, record->run.job.user, true);
    struct home home = {.fd = fd, .runs = {fd, 0644}};
    record = site_record_of(record, &stripped);
    int result = fd < 0                   ? fd
                 : record->part.count > 0 ? checkpoint_write(&home, record, clock_epoch_sec())
                                          : run_folder_put(&home.runs, NULL, record, clock_epoch_sec());
    if (result >= 0 && record->part.count > 0)
        result = checkpoint_gather(&home, record->run.job.id, &merged);
    if (result >= 0 && record->part.index == 0) {
        checkpoint_store_lost(&home);
        run_folder_compact(&home.runs, SITE_MAX_USER_RUNS, NULL);
    }
    return MIN(result, 0);
}

struct site_reading {
    packed_visitor *visit;
    void *context;
};

static int each_folder(const char *folder, run_folder_visitor *visit, void *context) {
    CLEANUP(site_close) struct site site = {folder};
    int result = site_open(&site);
    return result < 0 ? result : site_each_folder(&site, SITE_ALL, visit, context);
}

int site_read_folder(const struct run_folder *folder, packed_visitor *visit, void *context) {
    int result = checkpoint_each_in(folder->fd, visit, context);
    return result < 0 ? result : run_folder_each(folder, visit, context);
}

static int read_runs(const struct run_folder *folder, void *context) {
    const struct site_reading *reading = context;
    return site_read_folder(folder, reading->visit, reading->context);
}

int site_each(const char *folder, packed_visitor *visit, void *context) {
    return each_folder(folder, read_runs, &(struct site_reading){visit, context});
}

static int refuse_if_full(const struct run_folder *folder, void *context) {
    (void)context;
    return run_folder_count_runs(folder) >= SITE_MAX_USER_RUNS ? -ENOSPC : 0;
}

bool site_is_full(const char *folder) {
    return each_folder(folder, refuse_if_full, NULL) == -ENOSPC;
}

static int is_stale(const struct record *record, void *context) {
    (void)context;
    return clock_epoch_sec() - record->progress.updated_sec > WATCHED_STALE_SEC;
}

int site_watch(struct site *site, const struct record *record) {
    struct site_record stripped;
    AUTO_CLOSE int user_fd = site_open_user(site, record->run.job.user, true);
    AUTO_CLOSE int fd = user_fd < 0 ? user_fd : subfolder_open(user_fd, WATCHED_FOLDER, 0755);
    struct home home = {.fd = fd, .runs = {-1, 0644}};
    if (fd < 0 || record->run.status == HR_RUNNING)
        return fd < 0 ? fd : checkpoint_write(&home, site_record_of(record, &stripped), clock_epoch_sec());
    checkpoint_remove(&home, record);
    return random_number() % TIDY_ONE_IN == 0 ? checkpoint_purge(&home, is_stale, NULL) : 0;
}

static int read_watched(const struct run_folder *folder, void *context) {
    const struct site_reading *reading = context;
    AUTO_CLOSE int fd = subfolder_open(folder->fd, WATCHED_FOLDER, 0);
    return fd < 0 && fd != -ENOENT ? fd : checkpoint_each_in(fd, reading->visit, reading->context);
}

int site_each_watched(const char *folder, packed_visitor *visit, void *context) {
    return each_folder(folder, read_watched, &(struct site_reading){visit, context});
}

int site_each_watched_of(struct site *site, const char *user, packed_visitor *visit, void *context) {
    AUTO_CLOSE int fd = site_open_user(site, user, false);
    return fd < 0 ? 0 : read_watched(&(struct run_folder){fd}, &(struct site_reading){visit, context});
}

struct purge {
    record_visitor *is_dropped;
    void *context;
};

static int purge_folder(const struct run_folder *folder, void *context) {
    const struct purge *purge = context;
    AUTO_CLOSE int watched_fd = subfolder_open(folder->fd, WATCHED_FOLDER, 0);
    checkpoint_purge(&(struct home){.fd = watched_fd}, is_stale, NULL);
    int result = checkpoint_purge(&(struct home){.fd = folder->fd}, purge->is_dropped, purge->context);
    return result < 0 ? result : run_folder_purge(folder, purge->is_dropped, purge->context);
}

int site_purge(struct site *site, record_visitor *is_dropped, void *context) {
    return site_each_folder(site, SITE_ALL, purge_folder, &(struct purge){is_dropped, context});
}
