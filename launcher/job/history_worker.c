/* A running job's dealings with history: it loads similar runs, writes checkpoints and stores the final
 * record. All of that happens on another thread, so a slow, locked or dead file system cannot delay a
 * decision. That thread teaches the sampler's predictor only between history_worker_release and
 * history_worker_claim. */
#include "job/monitor.h"

#include "history/history.h"
#include "history/masking.h"
#include "os/cleanup.h"
#include "os/clock.h"
#include <math.h>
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
#define LAST_LOOKUP_SEC 2.0
#define STORE_SEC 5.0
#define GATHER_PAUSE_SEC 0.05
#define STACK_BYTES ((size_t)1 << 20)

struct history_task {
    struct history_worker *worker;
    pthread_t thread;
    int done_fd;
    bool is_running, has_thread;
    bool looks_up, gathers;
    double until_sec[PARTS_STORED + 1]; /* how long to gather again, by the state of the parts */
    struct packed merged;
    const struct record *record; /* to publish; may be NULL */
    struct record *copy;         /* the same, where the task owns it */
    int result;
    struct error error;
};

/* What a record borrows once it is fit to be stored. */
struct concealed {
    struct masked_texts texts;
    struct unvaried_storage numbers;
};

struct history_worker {
    struct monitor *monitor;
    const struct description *description; /* NULL once its outputs have been recalled */
    const char *site_folder;
    pthread_mutex_t predictor_lock; /* also guards is_settled and varied */
    pthread_mutex_t publish_lock;   /* also guards is_final: no checkpoint may follow the final record */
    uint64_t varied;                /* see unvaried_compare */
    const char *news;               /* why it is a new job, by the first look-up */
    bool is_settled, has_looked, is_final, has_reported;
    int64_t cursor;
    uint64_t checkpoint_due_bytes;
    double lookup_due_sec, checkpoint_due_sec;
    struct history_task periodic, store;
    struct concealed concealed[]; /* for a checkpoint, and for the final record */
};

struct history_worker *history_worker_create(struct monitor *monitor) {
    struct history_worker *worker = malloc(sizeof *worker + 2 * sizeof *worker->concealed);
    if (!worker)
        return NULL;
    *worker = (struct history_worker){monitor,
                                      monitor->plan.description,
                                      policy_site_history(monitor->plan.policy),
                                      PTHREAD_MUTEX_INITIALIZER,
                                      PTHREAD_MUTEX_INITIALIZER,
                                      .cursor = HISTORY_BRIEF_CURSOR,
                                      .lookup_due_sec = monitor->plan.is_other_node ? INFINITY : 0,
                                      .checkpoint_due_sec = FIRST_CHECKPOINT_SEC};
    history_worker_claim(worker);
    return worker;
}

bool history_worker_destroy(struct history_worker *worker) {
    if (!worker)
        return true;
    if (worker->periodic.is_running || worker->store.is_running)
        return false;
    history_worker_release(worker);
    free(worker);
    return true;
}

void history_worker_release(struct history_worker *worker) {
    pthread_mutex_unlock(&worker->predictor_lock);
}

void history_worker_claim(struct history_worker *worker) {
    pthread_mutex_lock(&worker->predictor_lock);
}

int history_worker_fd(const struct history_worker *worker) {
    return worker->periodic.is_running ? worker->periodic.done_fd : -1;
}

static int learn(const struct record *record, void *context) {
    struct history_worker *worker = context;
    if (strcmp(record->run.job.id, worker->monitor->plan.job.id) == 0)
        return 0;
    history_worker_claim(worker);
    int result =
        worker->is_settled ? 0 : hr_predictor_learn(worker->monitor->sampler.predictor, &record->run);
    history_worker_release(worker);
    return result;
}

/* The sampler reads the job too, so its inputs change only under the lock. */
static void recall_outputs(struct history_worker *worker, struct history *history) {
    if (worker->description && outputs_recall(worker->description, &worker->monitor->plan.job, history)) {
        history_worker_claim(worker);
        description_update_inputs(worker->description, &worker->monitor->plan.job);
        if (!worker->is_settled)
            hr_tracker_set_inputs(worker->monitor->sampler.tracker, &worker->monitor->plan.job);
        history_worker_release(worker);
    }
    worker->description = NULL;
}

/* The first look-up may be a brief one, which has only the newest runs of the job's name. */
static int look_up(struct history_worker *worker, struct error *error) {
    CLEANUP(history_release) struct history *history = NULL;
    struct earlier_runs runs = {worker->monitor->sampler.predictor, learn, worker, &worker->cursor};
    int result = history_open(&history, error);
    if (result < 0)
        return result;
    recall_outputs(worker, history);
    history_use_site(history, worker->site_folder);
    result = description_look_up(NULL, &worker->monitor->plan.job, history, &runs, error);
    history_worker_claim(worker);
    worker->varied |= runs.varied;
    worker->news = worker->has_looked ? NULL : runs.news;
    history_worker_release(worker);
    return result;
}

static int publish(struct history_worker *worker, const struct record *record, struct error *error) {
    pthread_mutex_lock(&worker->publish_lock);
    int result = worker->is_final ? 0 : history_publish(record, error);
    /* A checkpoint is soon followed by another, but the final record has no second chance. */
    if (result < 0 && record->run.status != HR_RUNNING)
        result = history_publish(record, error);
    worker->is_final |= record->run.status != HR_RUNNING;
    pthread_mutex_unlock(&worker->publish_lock);
    return result;
}

static int gather(struct history_task *task) {
    for (double pause_sec = GATHER_PAUSE_SEC;; pause_sec *= 1.5) {
        packed_release(&task->merged);
        int state = history_gather(task->worker->monitor->plan.job.id, &task->merged, &task->error);
        double left_sec = state < 0 ? 0 : task->until_sec[state] - clock_monotonic_sec();
        if (left_sec <= 0)
            return state;
        clock_sleep(MIN(pause_sec, left_sec));
    }
}

static void *task_run(void *argument) {
    struct history_task *task = argument;
    struct error later;
    task->error = (struct error){"the history could not be read: out of memory"};
    task->result = task->record    ? publish(task->worker, task->record, &task->error)
                   : task->gathers ? gather(task)
                                   : 0;
    if (task->looks_up) {
        int result = look_up(task->worker, task->result < 0 ? &later : &task->error);
        task->result = task->result < 0 ? task->result : result;
    }
    eventfd_write(task->done_fd, 1);
    return NULL;
}

static void task_start(struct history_task *task) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    task->is_running = true;
    task->done_fd = eventfd(0, EFD_CLOEXEC);
    task->has_thread = task->done_fd >= 0 && pthread_create(&task->thread, &attributes, task_run, task) == 0;
    pthread_attr_destroy(&attributes);
    if (task->has_thread)
        return;
    history_worker_release(task->worker);
    task_run(task);
    history_worker_claim(task->worker);
}

static void report_once(struct history_worker *worker, const char *text) {
    if (!worker->has_reported)
        journal_say(&worker->monitor->journal, VOLUME_NORMAL, "%s", text);
    worker->has_reported = true;
}

/* pthread_timedjoin_np goes by the wall clock, which may step, so the task's own descriptor is polled. */
static bool task_join(struct history_task *task, double patience_sec) {
    if (!task->is_running)
        return false;
    history_worker_release(task->worker);
    bool is_done = !task->has_thread ||
                   poll(&(struct pollfd){task->done_fd, POLLIN}, 1, (int)(patience_sec * 1000)) == 1;
    if (is_done && task->has_thread)
        pthread_join(task->thread, NULL);
    history_worker_claim(task->worker);
    if (!is_done)
        return false;
    task->is_running = false;
    task->worker->has_looked |= task->looks_up;
    fd_close(&task->done_fd);
    free(task->copy);
    struct sampler *sampler = &task->worker->monitor->sampler;
    if (task->looks_up && task->worker->news && sampler->effective.action >= ACTION_WARN)
        sampler_note(sampler, VOLUME_NORMAL, "new_job", "%s", task->worker->news);
    if (task->result < 0)
        report_once(task->worker, task->error.text);
    return true;
}

static void *append(char **next, const void *bytes, size_t size) {
    void *start = *next;
    *next += size;
    return size ? memcpy(start, bytes, size) : start;
}

/* Copies what changes while a job runs, in one allocation. The other strings outlive the worker. */
static struct record *snapshot(const struct record *record) {
    size_t curve_size = record->run.curve_count * sizeof *record->run.curve;
    size_t outlooks_size = record->run.outlook_count * sizeof *record->run.outlooks;
    size_t events_size = record->event_count * sizeof *record->events, text_size = 0;
    for (size_t i = 0; i < record->event_count; i++)
        text_size += strlen(record->events[i].reason) + 1;
    for (size_t i = 0; i < RECORD_MAX_NEIGHBOURS && record->neighbours[i]; i++)
        text_size += strlen(record->neighbours[i]) + 1;
    size_t series_size =
        record->run.series_count * (sizeof *record->run.series + HR_MAX_POINTS * sizeof(struct hr_point));
    char *next = malloc(sizeof *record + curve_size + outlooks_size + series_size + events_size + text_size);
    if (!next)
        return NULL;
    struct record *copy = append(&next, record, sizeof *record);
    copy->run.curve = append(&next, record->run.curve, curve_size);
    copy->run.outlooks = append(&next, record->run.outlooks, outlooks_size);
    struct hr_series *series = append(&next, record->run.series, record->run.series_count * sizeof *series);
    for (size_t i = 0; i < record->run.series_count; i++)
        series[i].points = append(&next, series[i].points, series[i].count * sizeof *series->points);
    copy->run.series = series;
    struct event *events = append(&next, record->events, events_size);
    for (size_t i = 0; i < record->event_count; i++)
        events[i].reason = append(&next, events[i].reason, strlen(events[i].reason) + 1);
    for (size_t i = 0; i < RECORD_MAX_NEIGHBOURS && record->neighbours[i]; i++)
        copy->neighbours[i] = append(&next, record->neighbours[i], strlen(record->neighbours[i]) + 1);
    copy->events = events;
    return copy;
}

void history_worker_conceal(struct history_worker *worker, struct record *record) {
    struct concealed *storage = &worker->concealed[record->run.status != HR_RUNNING];
    record_mask_names(record, &storage->texts);
    unvaried_withhold(&record->run.job, &worker->monitor->plan.job, worker->varied, &storage->numbers);
}

void history_worker_start_due(struct history_worker *worker) {
    struct sampler *sampler = &worker->monitor->sampler;
    double age_sec = clock_monotonic_sec() - sampler->start_sec;
    bool looks_up = age_sec >= worker->lookup_due_sec, checkpoints = age_sec >= worker->checkpoint_due_sec;
    /* If an OOM kills the supervisor too, the last checkpoint is all that is left of the run. So growth
     * brings one forward. */
    uint64_t need_bytes = sampler->probe->reading.need_bytes;
    checkpoints |= sampler->group_oom.cgroup && need_bytes >= worker->checkpoint_due_bytes;
    if (!worker->monitor->plan.uses_history || worker->periodic.is_running || !(looks_up || checkpoints))
        return;
    worker->periodic = (struct history_task){worker, .looks_up = looks_up};
    if (looks_up)
        worker->lookup_due_sec = age_sec + MIN(MAX(age_sec, LEAST_LOOKUP_GAP_SEC), LONGEST_LOOKUP_GAP_SEC);
    if (checkpoints) {
        worker->checkpoint_due_bytes =
            need_bytes + (uint64_t)(sampler->effective.of[HR_MEMORY].least.value / 8);
        struct record record = worker->monitor->record;
        sampler_record(sampler, &record);
        history_worker_conceal(worker, &record);
        worker->periodic.record = worker->periodic.copy = snapshot(&record);
        worker->checkpoint_due_sec =
            age_sec +
            MIN(MAX(age_sec * 0.75, MIN(4 * age_sec, EARLY_CHECKPOINT_GAP_SEC)), LONGEST_CHECKPOINT_GAP_SEC);
    }
    task_start(&worker->periodic);
}

bool history_worker_collect(struct history_worker *worker) {
    return task_join(&worker->periodic, 0) && worker->periodic.looks_up;
}

void history_worker_look_up(struct history_worker *worker, double patience_sec) {
    if (!worker->periodic.is_running) {
        worker->periodic = (struct history_task){worker, .looks_up = true};
        worker->lookup_due_sec = LEAST_LOOKUP_GAP_SEC;
        worker->cursor = 0;
        task_start(&worker->periodic);
    }
    task_join(&worker->periodic, patience_sec);
}

void history_worker_settle(struct history_worker *worker) {
    /* Only earlier runs can show that a number varies, so even a short job with such numbers reads them. */
    if (!worker->has_looked && worker->monitor->plan.uses_history &&
        unvaried_may_apply(&worker->monitor->plan.job))
        history_worker_look_up(worker, LAST_LOOKUP_SEC);
    task_join(&worker->periodic, SETTLE_SEC);
    worker->is_settled = true;
}

void history_worker_store(struct history_worker *worker, const struct record *record) {
    worker->store = (struct history_task){worker, .record = record};
    task_start(&worker->store);
    if (!task_join(&worker->store, STORE_SEC))
        report_once(worker, "the history's file system does not answer, so this run may not be recorded");
    task_join(&worker->periodic, 0);
}

/* If the history does not answer, the parts count as missing. */
enum parts_state monitor_gather(struct monitor *monitor, double missing_sec, double running_sec) {
    struct history_worker *worker = monitor->worker;
    double now_sec = clock_monotonic_sec();
    if (worker->store.is_running || worker->store.result < 0)
        return PARTS_MISSING;
    worker->store = (struct history_task){
        worker,
        .gathers = true,
        {[PARTS_MISSING] = now_sec + missing_sec, [PARTS_RUNNING] = now_sec + running_sec}};
    task_start(&worker->store);
    if (!task_join(&worker->store, MAX(missing_sec, running_sec) + STORE_SEC))
        return PARTS_MISSING;
    monitor->merged = worker->store.merged;
    return worker->store.result < 0 ? PARTS_MISSING : (enum parts_state)worker->store.result;
}
