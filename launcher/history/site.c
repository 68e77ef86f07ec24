#include "history/site.h"

#include "history/checkpoint.h"
#include "os/cleanup.h"
#include "os/clock.h"
#include "os/folder.h"
#include "text/hash.h"
#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#define RUN_FOLDER_COUNT 64
#define RUN_FOLDER_MAX_RUNS 131072
#define MOST_SEARCHED_RUNS 16384
#define MAX_CANDIDATES 64

/* A node's checkpoints of running jobs are kept apart, so that none ever becomes a run. */
#define WATCHED_FOLDER "watched"
#define WATCHED_STALE_SEC 600

static unsigned run_folder_number(const char *name) {
    return (unsigned)(hash_text(name) >> 32) % RUN_FOLDER_COUNT;
}

static int open_run_folder(int folder_fd, unsigned number, mode_t mode) {
    char name[16];
    snprintf(name, sizeof name, "%02u", number);
    return subfolder_open(folder_fd, name, mode);
}

static int open_for_writing(const char *folder, struct error *error) {
    bool is_new = access(folder, F_OK) < 0;
    int result = is_new ? folder_create(folder, 0755) : 0;
    AUTO_CLOSE int fd = result < 0 ? -1 : open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || (is_new && fchmod(fd, 0755) < 0) || fstat(fd, &status) < 0)
        return error_errno(error, result < 0 ? result : -errno, "cannot open the site history in %s", folder);
    if (status.st_mode & (S_IWGRP | S_IWOTH))
        return error_set(error, -EPERM, "others can write to the site history in %s: make its mode 0755",
                         folder);
    return fd_take(&fd);
}

static struct record without_secrets(const struct record *record, struct event events[RECORD_MAX_EVENTS],
                                     struct hr_attribute listed[HR_ATTRIBUTE_COUNT]) {
    struct record public = *record;
    public.run.job.command = public.run.job.arguments = public.run.job.folder = NULL;
    memset(public.neighbours, 0, sizeof public.neighbours);
    public.run.job.extra = listed;
    public.run.job.extra_count = 0;
    public.run.job.extra_capacity = HR_ATTRIBUTE_COUNT;
    for (size_t i = 0; i < record->run.job.extra_count; i++)
        if (hr_attribute_find(record->run.job.extra[i].key))
            hr_job_set(&public.run.job, &record->run.job.extra[i]);
    public.events = events;
    public.event_count = MIN(record->event_count, RECORD_MAX_EVENTS);
    for (size_t i = 0; i < public.event_count; i++) {
        events[i] = record->events[i];
        events[i].reason = NULL;
    }
    return public;
}

int history_publish_site(const char *folder, const struct record *record, struct error *error) {
    if (record->run.status == HR_RUNNING)
        return 0;
    AUTO_CLOSE int folder_fd = open_for_writing(folder, error);
    if (folder_fd < 0)
        return folder_fd;
    char kind[HR_KIND_SIZE];
    hr_name_kind(record->run.job.name, kind);
    AUTO_CLOSE int fd = open_run_folder(folder_fd, run_folder_number(kind), 0755);
    struct event events[RECORD_MAX_EVENTS];
    struct hr_attribute listed[HR_ATTRIBUTE_COUNT];
    struct record public = without_secrets(record, events, listed);
    struct home home = {.fd = fd, .runs = {fd, 0644}};
    CLEANUP(packed_release) struct packed merged = {0};
    int result = fd < 0                   ? fd
                 : record->part.count > 0 ? checkpoint_write(&home, &public, clock_epoch_sec())
                                          : run_folder_put(&home.runs, NULL, &public, clock_epoch_sec());
    if (result >= 0 && record->part.count > 0)
        result = checkpoint_gather(&home, record->run.job.id, &merged);
    if (result < 0)
        return error_errno(error, result, "cannot write to the site history in %s", folder);
    if (record->part.index == 0) {
        checkpoint_each(&home, NULL, NULL, NULL); /* for the overdue ones, which it stores */
        run_folder_compact(&home.runs, RUN_FOLDER_MAX_RUNS);
    }
    return 0;
}

/* Reads a run folder from its newest file on, until `enough` is set. With NULL it also reads the runs that
 * lack a part. */
static int read_run_folder(int folder_fd, unsigned number, packed_visitor *visit, void *context,
                           const bool *enough) {
    AUTO_CLOSE int fd = open_run_folder(folder_fd, number, 0);
    CLEANUP(file_list_release) struct file_list list = {0};
    int result = fd < 0 && fd != -ENOENT ? fd : run_folder_list(&(struct run_folder){.fd = fd}, &list);
    if (result == 0 && !enough)
        result = checkpoint_each(&(struct home){.fd = fd, .runs.fd = -1}, NULL, visit, context);
    for (size_t i = 0; i < list.count && result == 0 && !(enough && *enough); i++) {
        result = runfile_read(fd, list.files[i].name.text, visit, context);
        result = result == -EBADMSG ? 0 : result;
    }
    return result;
}

int site_each(const char *folder, packed_visitor *visit, void *context) {
    AUTO_CLOSE int folder_fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int result = folder_fd < 0 ? -errno : 0;
    for (unsigned number = 0; number < RUN_FOLDER_COUNT && result == 0; number++)
        result = read_run_folder(folder_fd, number, visit, context, NULL);
    return result;
}

bool site_is_full(const char *folder) {
    AUTO_CLOSE int folder_fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    size_t runs = 0;
    for (unsigned number = 0; number < RUN_FOLDER_COUNT && runs < RUN_FOLDER_MAX_RUNS; number++) {
        AUTO_CLOSE int fd = open_run_folder(folder_fd, number, 0);
        CLEANUP(file_list_release) struct file_list list = {0};
        run_folder_list(&(struct run_folder){.fd = fd}, &list);
        runs = 0;
        for (size_t i = 0; i < list.count; i++)
            runs += list.files[i].count;
    }
    return runs >= RUN_FOLDER_MAX_RUNS;
}

static int open_watched(int folder_fd, unsigned number, mode_t mode) {
    AUTO_CLOSE int fd = open_run_folder(folder_fd, number, mode);
    return fd < 0 ? fd : subfolder_open(fd, WATCHED_FOLDER, mode);
}

static int is_stale(const struct record *record, void *context) {
    (void)context;
    return clock_epoch_sec() - record->progress.updated_sec > WATCHED_STALE_SEC;
}

int site_watch(const char *folder, const struct record *record) {
    struct error error;
    struct event events[RECORD_MAX_EVENTS];
    struct hr_attribute listed[HR_ATTRIBUTE_COUNT];
    struct record public = without_secrets(record, events, listed);
    AUTO_CLOSE int folder_fd = open_for_writing(folder, &error);
    AUTO_CLOSE int fd =
        folder_fd < 0 ? folder_fd : open_watched(folder_fd, run_folder_number(record->run.job.id), 0755);
    struct home home = {.fd = fd, .runs = {-1, 0644}};
    if (fd < 0 || record->run.status == HR_RUNNING)
        return fd < 0 ? fd : checkpoint_write(&home, &public, clock_epoch_sec());
    checkpoint_remove(&home, record);
    return checkpoint_purge(&home, is_stale, NULL);
}

int site_each_watched(const char *folder, packed_visitor *visit, void *context) {
    AUTO_CLOSE int folder_fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int result = folder_fd < 0 ? -errno : 0;
    for (unsigned number = 0; number < RUN_FOLDER_COUNT && result == 0; number++) {
        AUTO_CLOSE int fd = open_watched(folder_fd, number, 0);
        result = fd < 0 && fd != -ENOENT
                     ? fd
                     : checkpoint_each(&(struct home){.fd = fd, .runs.fd = -1}, NULL, visit, context);
    }
    return result;
}

struct site_search {
    char kind[HR_KIND_SIZE];
    packed_visitor *visit;
    void *context;
    size_t found, searched;
    bool enough;
};

static int offer(const struct packed *packed, void *context) {
    struct site_search *search = context;
    struct unpacked unpacked;
    const char *stem = search->kind + strspn(search->kind, "#");
    search->enough |= ++search->searched > MOST_SEARCHED_RUNS;
    if (search->enough || !memmem(packed->bytes, packed->size, stem, strcspn(stem, "#")) ||
        record_unpack(packed, &unpacked) < 0)
        return 0;
    char kind[HR_KIND_SIZE];
    hr_name_kind(unpacked.record.run.job.name, kind);
    if (strcmp(kind, search->kind) != 0)
        return 0;
    search->enough = ++search->found == MAX_CANDIDATES;
    return search->visit(packed, search->context);
}

/* Runs are filed by their kind. Earlier versions file them by their whole name. */
static int search_name(int folder_fd, const char *name, packed_visitor *visit, void *context) {
    struct site_search search = {"", visit, context};
    hr_name_kind(name, search.kind);
    unsigned by_name = run_folder_number(name), by_kind = run_folder_number(search.kind);
    int result = read_run_folder(folder_fd, by_kind, offer, &search, &search.enough);
    search.searched = 0;
    search.enough = search.found == MAX_CANDIDATES;
    return result < 0 || by_name == by_kind
               ? result
               : read_run_folder(folder_fd, by_name, offer, &search, &search.enough);
}

int site_candidates(const char *folder, const struct hr_job *job, packed_visitor *visit, void *context) {
    AUTO_CLOSE int folder_fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool same = job->name && job->label && strcmp(job->name, job->label) == 0;
    const char *names[] = {job->name, same ? NULL : job->label};
    int result = folder_fd < 0 && errno != ENOENT ? -errno : 0;
    for (size_t i = 0; i < COUNT_OF(names) && folder_fd >= 0 && result == 0; i++)
        result = names[i] ? search_name(folder_fd, names[i], visit, context) : 0;
    return result;
}
