/* Forecasts for the pending jobs, from the site's history. */
#include "slurm/book/book.h"

#include "history/repeats.h"
#include "history/site.h"
#include "job/assessment.h"
#include "job/describe.h"
#include "os/array.h"
#include "os/cleanup.h"
#include "os/clock.h"
#include "os/site_layout.h"
#include "slurm/child_work.h"
#include "text/names.h"
#include <errno.h>
#include <headroom/booking.h>
#include <headroom/identity.h>
#include <math.h>
#include <pwd.h>

#define PATIENCE_SEC 600.0
#define OUTLIER_FACTOR 2

/* With fewer runs of its kind than this, a job also learns from its user's other runs and from what the site
 * shares. */
#define ENOUGH_OWN_RUNS 8

/* A job learns from all of its running siblings, and from this many of its user's other running jobs. */
#define MOST_OTHER_RUNNING 32

struct forecasts_input {
    const struct pending_queue *queue;
    const char *folder;
};

struct sorted_job {
    const struct pending_job *job;
    struct job_forecast *forecast;
    char kind[HR_KIND_SIZE];
};

struct running_job {
    char kind[HR_KIND_SIZE];
    struct packed packed;
};

/* What is read once for all of a user's jobs. */
struct user_history {
    struct site_search search;
    struct running_job *running;
    size_t running_count;
};

/* The runs of one kind of job of one user. */
struct kind_history {
    struct hr_predictor *predictor;
    const char *kind;
    struct job_forecast seen;
};

static void find_kind(const char *name, char kind[HR_KIND_SIZE]) {
    char task[128];
    hr_name_kind(task_name(name, NULL, task, sizeof task), kind);
}

static int compare_kinds(const struct sorted_job *a, const struct sorted_job *b) {
    int order = strcmp(a->job->user, b->job->user);
    return order ? order : strcmp(a->kind, b->kind);
}

/* Jobs that compare as equal have the same forecast. */
static int compare_jobs(const void *left, const void *right) {
    const struct pending_job *a = ((const struct sorted_job *)left)->job,
                             *b = ((const struct sorted_job *)right)->job;
    int orders[] = {
        compare_kinds(left, right),
        strcmp(a->name, b->name),
        strcmp(a->partitions, b->partitions),
        ORDER(a->cpus, b->cpus),
        ORDER(a->nodes, b->nodes),
        ORDER(a->booking.booked[HR_MEMORY], b->booking.booked[HR_MEMORY]),
        ORDER(a->owner[HR_TIME], b->owner[HR_TIME]),
        ORDER(a->owner[HR_MEMORY] * pending_job_shares(a), b->owner[HR_MEMORY] * pending_job_shares(b))};
    for (size_t i = 0; i < COUNT_OF(orders); i++)
        if (orders[i])
            return orders[i];
    return 0;
}

/* A job is described as the site monitor will record it. */
struct described_job {
    struct hr_job job;
    struct hr_attribute attributes[HR_ATTRIBUTE_COUNT];
    char name[128];
};

static void describe(struct described_job *described, const struct pending_job *pending) {
    described->job = (struct hr_job){
        .user = pending->user,
        .name = task_name(pending->name, NULL, described->name, sizeof described->name),
        .label = pending->name,
        .queue = strchr(pending->partitions, ',') ? NULL : pending->partitions,
        .has_submit = true,
        .submit_sec = pending->submit_epoch_sec,
        .start_sec = clock_epoch_sec(),
        .requested_bytes = (uint64_t)(pending->owner[HR_MEMORY] * pending_job_shares(pending)),
        .requested_sec = pending->owner[HR_TIME],
        .extra = described->attributes,
        .extra_capacity = COUNT_OF(described->attributes)};
    description_set_shape(&described->job, &(struct job_shape){pending->nodes, .cpus = pending->cpus});
}

static int learn(const struct record *record, void *context) {
    struct kind_history *history = context;
    struct hr_attribute steps;
    char kind[HR_KIND_SIZE];
    find_kind(record->run.job.name ? record->run.job.name : "", kind);
    if (strcmp(kind, history->kind) == 0 && hr_job_get(&record->run.job, "steps", &steps)) {
        history->seen.was_watched |= record->run.status == HR_COMPLETED;
        history->seen.had_steps |= steps.number > 0;
    }
    return hr_predictor_learn(history->predictor, &record->run);
}

static int keep_running(const struct packed *packed, void *context) {
    struct user_history *user = context;
    struct running_job job = {""};
    struct unpacked unpacked;
    const struct hr_job *own = &unpacked.record.run.job;
    if (record_peek(packed, &unpacked) < 0)
        return 0;
    find_kind(own->name ? own->name : "", job.kind);
    if (!ARRAY_GROW(user->running, user->running_count) || packed_copy(packed, &job.packed) < 0)
        return -ENOMEM;
    user->running[user->running_count++] = job;
    return 0;
}

static void user_history_release(struct user_history *user) {
    while (user->running_count > 0)
        packed_release(&user->running[--user->running_count].packed);
    free(user->running);
    site_search_release(&user->search);
}

static void load_history(struct kind_history *history, struct user_history *user,
                         const struct sorted_job *first) {
    struct described_job described;
    CLEANUP(repeat_filter_release) struct repeat_filter filter = {learn, history, &described.job};
    describe(&described, first->job);
    hr_predictor_destroy(history->predictor);
    *history = (struct kind_history){hr_predictor_create(), first->kind};
    if (!history->predictor)
        return;
    for (size_t i = 0, others = 0; i < user->running_count; i++)
        if (strcmp(user->running[i].kind, first->kind) == 0 || others++ < MOST_OTHER_RUNNING)
            packed_visit(&user->running[i].packed, false, learn, history);
    site_search_visit(&user->search, &described.job, ENOUGH_OWN_RUNS, repeat_filter_add, &filter);
    repeat_filter_flush(&filter);
}

/* A few siblings that needed far more can take a booking up to the owner's request. A job that is booked
 * already keeps its booking for as long as most would fit in it, since topping up the few costs less. */
static double spare_outliers(struct hr_tracker *tracker, const struct pending_job *pending, double bytes) {
    double old_bytes = pending->booking.booked[HR_MEMORY] * pending_job_shares(pending);
    struct hr_forecast forecast;
    if (old_bytes == 0 || (bytes > 0 && bytes < OUTLIER_FACTOR * old_bytes))
        return bytes;
    hr_tracker_forecast(tracker, &forecast);
    bool most_fit =
        forecast.completed_runs > 0 && forecast.peak_bytes.p50 + forecast.cache_room_bytes < old_bytes;
    return most_fit ? old_bytes : bytes;
}

static struct job_forecast forecast(const struct kind_history *history, const struct pending_job *pending) {
    struct job_forecast found = history->seen;
    struct described_job described;
    describe(&described, pending);
    struct hr_tracker *tracker =
        history->predictor ? hr_tracker_create(history->predictor, &described.job, &(struct hr_limits){0})
                           : NULL;
    for (enum hr_resource i = 0; tracker && i < COUNT_OF(found.amounts); i++) {
        struct hr_terms terms = assessment_terms(&described.job, i, false);
        found.amounts[i] = terms.owner > 0 ? hr_tracker_booking(tracker, i, &terms) : 0;
    }
    if (tracker)
        found.amounts[HR_MEMORY] = spare_outliers(tracker, pending, found.amounts[HR_MEMORY]);
    hr_tracker_destroy(tracker);
    return found;
}

static bool begins_kind(const struct sorted_job *job, const struct sorted_job *first) {
    return job == first || compare_kinds(job, job - 1) != 0;
}

/* The jobs from `first` up to `end` are one user's. */
static void forecast_user(struct site *site, const struct sorted_job *first, const struct sorted_job *end) {
    CLEANUP(user_history_release) struct user_history user = {{site, first->job->user}};
    struct kind_history history = {0};
    struct described_job described;
    for (const struct sorted_job *each = first; each < end; each++)
        if (begins_kind(each, first)) {
            describe(&described, each->job);
            site_search_add(&user.search, &described.job);
        }
    site_each_watched_of(site, first->job->user, keep_running, &user);
    for (const struct sorted_job *each = first; each < end; each++) {
        if (begins_kind(each, first))
            load_history(&history, &user, each);
        bool is_same = each > first && compare_jobs(each, each - 1) == 0;
        *each->forecast = is_same ? *each[-1].forecast : forecast(&history, each->job);
    }
    hr_predictor_destroy(history.predictor);
}

static void fill_forecasts(void *result, const void *context) {
    const struct forecasts_input *input = context;
    const struct pending_job *jobs = input->queue->jobs;
    struct job_forecast *forecasts = result;
    AUTO_FREE struct sorted_job *sorted = calloc(input->queue->count, sizeof *sorted);
    CLEANUP(site_close) struct site site = {input->folder};
    size_t count = 0;
    if (!sorted || site_open(&site) < 0)
        return;
    for (const struct pending_job *job = jobs; job < jobs + input->queue->count; job++)
        if (job->mode != RESIZE_OFF) {
            sorted[count] = (struct sorted_job){job, &forecasts[job - jobs]};
            find_kind(job->name, sorted[count++].kind);
        }
    qsort(sorted, count, sizeof *sorted, compare_jobs);
    for (size_t first = 0, end = 1; end <= count; end++)
        if (end == count || strcmp(sorted[end].job->user, sorted[first].job->user) != 0) {
            forecast_user(&site, sorted + first, sorted + end);
            first = end;
        }
}

int forecasts_of_queue(struct pending_queue *queue, const char *folder, struct error *error) {
    const struct passwd *account = getpwnam(SITE_ACCOUNT);
    if (!account || account->pw_uid == 0)
        return error_set(error, -EPERM, SITE_NO_ACCOUNT ": " SITE_MAKE_ACCOUNT);
    AUTO_FREE struct job_forecast *forecasts = calloc(queue->count, sizeof *forecasts);
    struct child_work work = {fill_forecasts,  &(struct forecasts_input){queue, folder},
                              PATIENCE_SEC,    SITE_ACCOUNT,
                              account->pw_uid, account->pw_gid};
    if (!forecasts || !child_work_run(&work, forecasts, queue->count * sizeof *forecasts))
        return error_set(error, -EIO, "cannot read the site's history in %s", folder);
    for (size_t i = 0; i < queue->count; i++)
        queue->jobs[i].forecast = forecasts[i];
    return 0;
}
