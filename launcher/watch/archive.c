#include "watch/archive.h"

#include "history/history.h"
#include "os/cleanup.h"
#include "os/clock.h"
#include <pthread.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>

/* Visits to the history cost milliseconds, so they come at growing gaps. */
#define FIRST_CHECKPOINT_SEC 0.25
#define EARLY_CHECKPOINT_GAP_SEC 2.0
#define LEAST_LOOKUP_GAP_SEC 4.0
#define LONGEST_CHECKPOINT_GAP_SEC 30.0
#define LONGEST_LOOKUP_GAP_SEC 300.0
#define SETTLE_SEC 0.3
#define STORE_SEC 5.0
#define STACK_BYTES ((size_t)1 << 20)

struct errand {
    struct archive *archive;
    pthread_t thread;
    int done_fd;
    bool is_running, has_thread;
    bool looks_up;
    const struct record *record; /* to publish; may be NULL */
    struct record *copy;         /* the same, where the errand owns it */
    int result;
    struct error error;
};

struct archive {
    struct watch *watch;
    const struct hr_job *job;
    const char *site_folder;
    pthread_mutex_t predictor_lock; /* also guards is_settled */
    pthread_mutex_t
        publish_lock; /* also guards is_final, so that no checkpoint lands after the final record */
    bool is_settled, is_final, has_complained, is_idle;
    int64_t cursor;
    uint64_t checkpoint_due_bytes;
    double lookup_due_sec, checkpoint_due_sec;
    struct errand visit, store;
};

struct archive *archive_create(struct watch *watch, const struct hr_job *job, const char *site_folder) {
    struct archive *archive = malloc(sizeof *archive);
    if (!archive)
        return NULL;
    *archive = (struct archive){watch,
                                job,
                                site_folder,
                                PTHREAD_MUTEX_INITIALIZER,
                                PTHREAD_MUTEX_INITIALIZER,
                                .cursor = HISTORY_BRIEF_CURSOR,
                                .checkpoint_due_sec = FIRST_CHECKPOINT_SEC};
    archive_claim(archive);
    return archive;
}

bool archive_destroy(struct archive *archive) {
    if (!archive)
        return true;
    if (archive->visit.is_running || archive->store.is_running)
        return false;
    archive_release(archive);
    free(archive);
    return true;
}

void archive_release(struct archive *archive) {
    pthread_mutex_unlock(&archive->predictor_lock);
}

void archive_claim(struct archive *archive) {
    pthread_mutex_lock(&archive->predictor_lock);
}

int archive_fd(const struct archive *archive) {
    return archive->visit.is_running ? archive->visit.done_fd : -1;
}

static int learn(const struct record *record, void *context) {
    struct archive *archive = context;
    if (strcmp(record->run.job.id, archive->job->id) == 0)
        return 0;
    archive_claim(archive);
    int result = archive->is_settled ? 0 : hr_predictor_learn(archive->watch->predictor, &record->run);
    archive_release(archive);
    return result;
}

static int look_up(struct archive *archive, struct error *error) {
    struct history *history;
    int result = history_open(&history, error);
    if (result < 0)
        return result;
    if (archive->site_folder)
        history_use_site(history, archive->site_folder);
    result = history_candidates(history, archive->job, &archive->cursor, learn, archive, error);
    history_close(history);
    return result;
}

static int publish(struct archive *archive, const struct record *record, struct error *error) {
    pthread_mutex_lock(&archive->publish_lock);
    int result = archive->is_final ? 0 : history_publish(record, error);
    /* A checkpoint is soon followed by another, but the final record has no second chance. */
    if (result < 0 && record->run.status != HR_RUNNING)
        result = history_publish(record, error);
    archive->is_final |= record->run.status != HR_RUNNING;
    pthread_mutex_unlock(&archive->publish_lock);
    return result;
}

static void *errand_run(void *argument) {
    struct errand *errand = argument;
    struct error later;
    errand->error = (struct error){"the history could not be read: out of memory"};
    errand->result = errand->record ? publish(errand->archive, errand->record, &errand->error) : 0;
    if (errand->looks_up) {
        int result = look_up(errand->archive, errand->result < 0 ? &later : &errand->error);
        errand->result = errand->result < 0 ? errand->result : result;
    }
    eventfd_write(errand->done_fd, 1);
    return NULL;
}

static void errand_start(struct errand *errand) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    errand->is_running = true;
    errand->done_fd = eventfd(0, EFD_CLOEXEC);
    errand->has_thread =
        errand->done_fd >= 0 && pthread_create(&errand->thread, &attributes, errand_run, errand) == 0;
    pthread_attr_destroy(&attributes);
    if (errand->has_thread)
        return;
    archive_release(errand->archive);
    errand_run(errand);
    archive_claim(errand->archive);
}

static void complain(struct archive *archive, const char *text) {
    if (!archive->has_complained)
        journal_say(archive->watch->journal, VOLUME_NORMAL, "%s", text);
    archive->has_complained = true;
}

/* pthread_timedjoin_np goes by the wall clock, which may step, so the errand's own descriptor is polled. */
static bool errand_join(struct errand *errand, double patience_sec) {
    if (!errand->is_running)
        return false;
    archive_release(errand->archive);
    bool is_done = poll(&(struct pollfd){errand->done_fd, POLLIN}, 1, (int)(patience_sec * 1000)) == 1;
    if (is_done && errand->has_thread)
        pthread_join(errand->thread, NULL);
    archive_claim(errand->archive);
    if (!is_done && errand->has_thread)
        return false;
    errand->is_running = false;
    fd_close(&errand->done_fd);
    free(errand->copy);
    if (errand->result < 0)
        complain(errand->archive, errand->error.text);
    return true;
}

static void *append(char **next, const void *bytes, size_t size) {
    void *start = *next;
    *next += size;
    return size ? memcpy(start, bytes, size) : start;
}

/* Copies what changes while a job runs, in one allocation. The other strings outlive the archive. */
static struct record *snapshot(const struct record *record) {
    size_t curve_size = record->run.curve_count * sizeof *record->run.curve;
    size_t outlooks_size = record->run.outlook_count * sizeof *record->run.outlooks;
    size_t events_size = record->event_count * sizeof *record->events, text_size = 0;
    for (size_t i = 0; i < record->event_count; i++)
        text_size += strlen(record->events[i].reason) + 1;
    for (size_t i = 0; i < RECORD_MAX_NEIGHBOURS && record->neighbours[i]; i++)
        text_size += strlen(record->neighbours[i]) + 1;
    char *next = malloc(sizeof *record + curve_size + outlooks_size + events_size + text_size);
    if (!next)
        return NULL;
    struct record *copy = append(&next, record, sizeof *record);
    copy->run.curve = append(&next, record->run.curve, curve_size);
    copy->run.outlooks = append(&next, record->run.outlooks, outlooks_size);
    struct event *events = append(&next, record->events, events_size);
    for (size_t i = 0; i < record->event_count; i++)
        events[i].reason = append(&next, events[i].reason, strlen(events[i].reason) + 1);
    for (size_t i = 0; i < RECORD_MAX_NEIGHBOURS && record->neighbours[i]; i++)
        copy->neighbours[i] = append(&next, record->neighbours[i], strlen(record->neighbours[i]) + 1);
    copy->events = events;
    return copy;
}

void archive_tend(struct archive *archive, const struct record *base) {
    double age_sec = clock_monotonic_sec() - archive->watch->start_sec;
    bool looks_up = age_sec >= archive->lookup_due_sec, checkpoints = age_sec >= archive->checkpoint_due_sec;
    /* An OOM that takes the supervisor too is told by the last checkpoint, so there must be a recent one. */
    uint64_t need_bytes = archive->watch->meter->reading.need_bytes;
    checkpoints |= archive->watch->group_oom.cgroup && need_bytes >= archive->checkpoint_due_bytes;
    if (archive->is_idle || archive->visit.is_running || !(looks_up || checkpoints))
        return;
    archive->visit = (struct errand){archive, .looks_up = looks_up};
    if (looks_up)
        archive->lookup_due_sec = age_sec + MIN(MAX(age_sec, LEAST_LOOKUP_GAP_SEC), LONGEST_LOOKUP_GAP_SEC);
    if (checkpoints) {
        archive->checkpoint_due_bytes = need_bytes + (uint64_t)(archive->watch->terms.memory.value / 8);
        struct record record = *base;
        watch_record(archive->watch, &record);
        archive->visit.record = archive->visit.copy = snapshot(&record);
        archive->checkpoint_due_sec =
            age_sec +
            MIN(MAX(age_sec * 0.75, MIN(4 * age_sec, EARLY_CHECKPOINT_GAP_SEC)), LONGEST_CHECKPOINT_GAP_SEC);
    }
    errand_start(&archive->visit);
}

void archive_stand_down(struct archive *archive) {
    archive->is_idle = true;
}

bool archive_collect(struct archive *archive) {
    return errand_join(&archive->visit, 0) && archive->visit.looks_up;
}

void archive_consult(struct archive *archive, double patience_sec) {
    if (!archive->visit.is_running) {
        archive->visit = (struct errand){archive, .looks_up = true};
        archive->lookup_due_sec = LEAST_LOOKUP_GAP_SEC;
        archive->cursor = 0;
        errand_start(&archive->visit);
    }
    errand_join(&archive->visit, patience_sec);
}

void archive_settle(struct archive *archive) {
    errand_join(&archive->visit, SETTLE_SEC);
    archive->is_settled = true;
}

void archive_store(struct archive *archive, const struct record *record) {
    archive->store = (struct errand){archive, .record = record};
    errand_start(&archive->store);
    if (!errand_join(&archive->store, STORE_SEC))
        complain(archive, "the history's file system does not answer, so this run may not be recorded");
    errand_join(&archive->visit, 0);
}
