#include "report/summary.h"

#include "os/array.h"
#include "os/cleanup.h"
#include "report/timeline.h"
#include "text/units.h"
#include <errno.h>
#include <math.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define JUMP_LEAST_EARLIER_RUNS 5
#define JUMP_LEAST_BYTES (16 * MIB)
#define JUMP_RATIO 1.5
#define JUMP_RATIO_OF_ONE_RUN 2.0
#define REQUEST_MARGIN 1.2

struct summary *summary_create(void) {
    struct summary *summary = calloc(1, sizeof *summary);
    for (int i = 0; summary && i < SCORE_COUNT; i++)
        summary->scores[i] = (struct score){i / 2, i % 2};
    return summary;
}

static void group_free(void *item) {
    struct group *group = item;
    free(group->recent);
    free(group->drawable_id);
    free(group);
}

static void groups_free(struct groups *groups) {
    for (size_t i = 0; i < groups->count; i++)
        if (groups->items[i]->is_sum)
            free(groups->items[i]);
    free(groups->items);
}

void summary_destroy(struct summary **summary) {
    if (!*summary)
        return;
    groups_free(&(*summary)->names);
    groups_free(&(*summary)->users);
    groups_free(&(*summary)->jobs);
    tdestroy((*summary)->job_tree, group_free);
    free(*summary);
}

static int compare_keys(const void *left, const void *right) {
    const struct group *a = left, *b = right;
    int order = strcmp(a->name, b->name);
    return order ? order : strcmp(a->user, b->user);
}

/* One allocation holds the job and its texts. */
static struct group *job_create(struct summary *summary, const struct group *key) {
    size_t user_size = strlen(key->user) + 1, name_size = strlen(key->name) + 1;
    struct groups *jobs = &summary->jobs;
    struct group *job =
        ARRAY_GROW(jobs->items, jobs->count) ? calloc(1, sizeof *job + user_size + name_size) : NULL;
    if (!job)
        return NULL;
    job->user = memcpy(job + 1, key->user, user_size);
    job->name = memcpy(job->user + user_size, key->name, name_size);
    if (tsearch(job, &summary->job_tree, compare_keys))
        return jobs->items[jobs->count++] = job;
    free(job);
    return NULL;
}

/* Keys are made printable first, so that no two groups look alike in any output. */
static struct group *job_find(struct summary *summary, const char *user, const char *name) {
    char texts[2][1024];
    snprintf(texts[0], sizeof *texts, "%s", user ? user : "");
    snprintf(texts[1], sizeof *texts, "%s", name ? name : "");
    struct group key = {text_make_printable(texts[0]), text_make_printable(texts[1])};
    struct group **found = tfind(&key, &summary->job_tree, compare_keys);
    return found ? *found : job_create(summary, &key);
}

static void usage_set_pair(struct usage *usage, enum total total, double used, double asked) {
    usage->totals[total] = used > 0 && asked > 0 ? used : 0;
    usage->totals[total + 1] = used > 0 && asked > 0 ? asked : 0;
}

static bool is_measured_whole(const struct hr_run *run) {
    return run->status == HR_COMPLETED && run->missing_count == 0;
}

static struct usage usage_of(const struct record *record) {
    const struct hr_run *run = &record->run;
    struct usage usage = {
        {[TOTAL_RUNS] = 1, [TOTAL_RUNTIME_SEC] = run->runtime_sec, [TOTAL_CPU_SEC] = run->cpu_sec},
        (double)run->peak_bytes};
    usage.totals[outcome_is_eviction(record) ? TOTAL_EVICTED : (int)run->status] = 1;
    if (run->missing_count == 0)
        usage_set_pair(&usage, USED_CORE_SEC, run->cpu_sec, run->job.cpus * run->runtime_sec);
    if (is_measured_whole(run)) {
        usage_set_pair(&usage, USED_BYTE_SEC, usage.peak_bytes * run->runtime_sec,
                       outcome_requested_bytes(record) * run->runtime_sec);
        usage_set_pair(&usage, USED_SEC, run->runtime_sec, run->job.requested_sec);
    }
    return usage;
}

static void usage_add(struct usage *sum, const struct usage *usage) {
    for (size_t i = 0; i < TOTAL_COUNT; i++)
        sum->totals[i] += usage->totals[i];
    sum->peak_bytes = fmax(sum->peak_bytes, usage->peak_bytes);
}

static int job_add(struct group *job, const struct record *record) {
    const struct hr_run *run = &record->run;
    if (outcome_requested_bytes(record) > 0)
        job->last_request_bytes = outcome_requested_bytes(record);
    if (run->curve_count > 2) {
        free(job->drawable_id);
        job->drawable_sec = run->job.start_sec;
        if (!(job->drawable_id = strdup(run->job.id)))
            return -ENOMEM;
    }
    if (run->peak_bytes == 0 || (!is_measured_whole(run) && run->status != HR_OOM) ||
        outcome_is_eviction(record))
        return 0;
    if (job->recent_count == SUMMARY_RECENT_RUNS)
        memmove(job->recent, job->recent + 1, --job->recent_count * sizeof *job->recent);
    if (!ARRAY_GROW(job->recent, job->recent_count))
        return -ENOMEM;
    job->recent[job->recent_count++] =
        (struct recent_run){run->job.start_sec, (float)run->peak_bytes, (float)run->job.input_bytes};
    return 0;
}

static void score_add(struct score *score, const struct hr_run *run) {
    struct hr_outlook seen =
        score->is_halfway ? timeline_outlook(run, run->runtime_sec / 2) : run->outlooks[0];
    const double ranges[SCORED_RESOURCES][2] = {{seen.peak_p50_bytes, seen.peak_p90_bytes},
                                                {seen.runtime_p50_sec, seen.runtime_p90_sec}};
    double p50 = ranges[score->resource][0], p90 = ranges[score->resource][1],
           actual = hr_run_use(run, score->resource);
    if (p50 <= 0 || actual <= 0)
        return;
    score->points[score->runs % SUMMARY_POINTS].forecast = p50;
    score->points[score->runs++ % SUMMARY_POINTS].actual = actual;
    score->covered += actual <= p90;
    score->errors[(size_t)fmin(round(100 * fabs(p50 - actual) / actual), SUMMARY_ERROR_BINS - 1)]++;
}

static void warnings_add(size_t *counts, const struct record *record, enum hr_resource resource) {
    char kind[64];
    snprintf(kind, sizeof kind, "%s_warning", hr_resource_describe(resource)->name);
    bool warned = false, hit = record->run.status == ceiling_status(resource) && !outcome_is_eviction(record);
    for (size_t i = 0; i < record->event_count; i++)
        warned |= text_is(record->events[i].kind, kind);
    counts[WARNING_RIGHT] += warned && hit;
    counts[WARNING_UNFOUNDED] += warned && record->run.status == HR_COMPLETED;
    counts[WARNING_MISSED] += !warned && hit && record->mode;
}

int summary_add(const struct record *record, void *context) {
    struct summary *summary = context;
    const struct hr_run *run = &record->run;
    if (run->status == HR_RUNNING)
        return 0;
    struct group *job = job_find(summary, run->job.user, run->job.name);
    if (!job)
        return -ENOMEM;
    if (summary->total.totals[TOTAL_RUNS] == 0)
        summary->first_sec = run->job.start_sec;
    summary->last_sec = run->job.start_sec;
    struct usage usage = usage_of(record);
    usage_add(&summary->total, &usage);
    usage_add(&job->usage, &usage);
    for (enum hr_resource resource = 0; resource < SCORED_RESOURCES; resource++)
        warnings_add(summary->warnings[resource], record, resource);
    for (int i = 0; i < SCORE_COUNT && is_measured_whole(run) && run->outlook_count > 0; i++)
        score_add(&summary->scores[i], run);
    return job_add(job, record);
}

static int compare_numbers(const void *left, const void *right) {
    return (*(const double *)left > *(const double *)right) -
           (*(const double *)left < *(const double *)right);
}

struct spread {
    double least, median, most;
};

static struct spread spread_of(const struct recent_run *runs, size_t count, bool of_input) {
    double sorted[SUMMARY_RECENT_RUNS];
    for (size_t i = 0; i < count; i++)
        sorted[i] = of_input ? runs[i].input_bytes : runs[i].peak_bytes;
    qsort(sorted, count, sizeof *sorted, compare_numbers);
    return (struct spread){sorted[0], (sorted[(count - 1) / 2] + sorted[count / 2]) / 2, sorted[count - 1]};
}

/* Every later run must be above every earlier one, so a job that merely varies does not count. */
static struct jump find_jump(const struct recent_run *runs, size_t count) {
    for (size_t split = JUMP_LEAST_EARLIER_RUNS; split < count; split++) {
        size_t later = count - split;
        struct spread before = spread_of(runs, split, false), after = spread_of(runs + split, later, false);
        bool apart = after.least >= before.most * (later == 1 ? JUMP_RATIO_OF_ONE_RUN : REQUEST_MARGIN);
        if (!apart || after.median < JUMP_RATIO * before.median ||
            after.median - before.median < JUMP_LEAST_BYTES)
            continue;
        double input_before = spread_of(runs, split, true).median,
               input_after = spread_of(runs + split, later, true).median;
        return (struct jump){later, runs[split].start_sec, before.median, after.median,
                             input_before > 0 && input_after > 0 ? input_after / input_before : NAN};
    }
    return (struct jump){0};
}

static int by_runtime(const void *left, const void *right) {
    const struct group *a = *(struct group *const *)left, *b = *(struct group *const *)right;
    int order = compare_numbers(&b->usage.totals[TOTAL_RUNTIME_SEC], &a->usage.totals[TOTAL_RUNTIME_SEC]);
    return order ? order : compare_keys(a, b);
}

static int by_unused_memory(const void *left, const void *right) {
    const struct group *a = *(struct group *const *)left, *b = *(struct group *const *)right;
    int order = compare_numbers(&(double){usage_unused_byte_sec(&b->usage)},
                                &(double){usage_unused_byte_sec(&a->usage)});
    return order ? order : by_runtime(left, right);
}

static int by_name(const void *left, const void *right) {
    return strcmp((*(struct group *const *)left)->name, (*(struct group *const *)right)->name);
}

static int by_user(const void *left, const void *right) {
    return strcmp((*(struct group *const *)left)->user, (*(struct group *const *)right)->user);
}

static struct group *sum_of(struct group *const *jobs, size_t count) {
    struct group *sum = malloc(sizeof *sum);
    if (sum)
        *sum = (struct group){jobs[0]->user, jobs[0]->name, .is_sum = true};
    for (size_t i = 0; sum && i < count; i++)
        usage_add(&sum->usage, &jobs[i]->usage);
    return sum;
}

/* A job that is alone in its group is used as the group, which halves the memory where all names differ. */
static int group_jobs(struct groups *jobs, comparison_fn_t compare, struct groups *groups) {
    qsort(jobs->items, jobs->count, sizeof(struct group *), compare);
    for (size_t first = 0, end = 0; first < jobs->count; first = end) {
        while (end < jobs->count && compare(&jobs->items[first], &jobs->items[end]) == 0)
            end++;
        if (!ARRAY_GROW(groups->items, groups->count))
            return -ENOMEM;
        struct group *group =
            end - first == 1 ? jobs->items[first] : sum_of(jobs->items + first, end - first);
        if (!group)
            return -ENOMEM;
        groups->items[groups->count++] = group;
    }
    return 0;
}

int summary_finish(struct summary *summary) {
    if (summary->total.totals[TOTAL_RUNS] == 0)
        return 0;
    if (group_jobs(&summary->jobs, by_name, &summary->names) < 0 ||
        group_jobs(&summary->jobs, by_user, &summary->users) < 0)
        return -ENOMEM;
    for (size_t i = 0; i < summary->jobs.count; i++)
        summary->jobs.items[i]->jump =
            find_jump(summary->jobs.items[i]->recent, summary->jobs.items[i]->recent_count);
    qsort(summary->names.items, summary->names.count, sizeof(struct group *), by_runtime);
    qsort(summary->users.items, summary->users.count, sizeof(struct group *), by_runtime);
    qsort(summary->jobs.items, summary->jobs.count, sizeof(struct group *), by_unused_memory);
    return 0;
}

double share_of(double part, double whole) {
    return whole > 0 ? part / whole : NAN;
}

double usage_share(const struct usage *usage, enum total used) {
    return share_of(usage->totals[used], usage->totals[used + 1]);
}

double score_cover(const struct score *score) {
    return share_of((double)score->covered, (double)score->runs);
}

double score_median_error(const struct score *score) {
    for (size_t bin = 0, runs = 0; bin < SUMMARY_ERROR_BINS && score->runs > 0; bin++)
        if (2 * (runs += score->errors[bin]) >= score->runs)
            return (double)bin / 100;
    return NAN;
}

double usage_unused_byte_sec(const struct usage *usage) {
    return fmax(usage->totals[ASKED_BYTE_SEC] - usage->totals[USED_BYTE_SEC], 0);
}

double group_enough_bytes(const struct group *job) {
    /* After an OOM the true peak is not known. */
    bool wasteful = job->usage.totals[HR_OOM] == 0 && usage_unused_byte_sec(&job->usage) > 0 &&
                    job->last_request_bytes > 2 * job->usage.peak_bytes;
    return wasteful ? size_round_up(REQUEST_MARGIN * job->usage.peak_bytes) : 0;
}
