#include "report/summary.h"

#include "os/array.h"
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
    return calloc(1, sizeof(struct summary));
}

static void group_free(void *item) {
    struct group *group = item;
    free(group->user);
    free(group->name);
    free(group->recent);
    free(group->drawable_id);
    free(group);
}

static void groups_free(struct groups *groups) {
    tdestroy(groups->tree, group_free);
    free(groups->items);
}

void summary_destroy(struct summary **summary) {
    if (!*summary)
        return;
    groups_free(&(*summary)->names);
    groups_free(&(*summary)->users);
    groups_free(&(*summary)->jobs);
    free(*summary);
}

static int compare_keys(const void *left, const void *right) {
    const struct group *a = left, *b = right;
    int by_name = strcmp(a->name, b->name);
    return by_name ? by_name : strcmp(a->user, b->user);
}

static struct group *groups_add(struct groups *groups, const struct group *key) {
    if (!ARRAY_GROW(groups->items, groups->count))
        return NULL;
    struct group *group = calloc(1, sizeof *group);
    if (group && (group->user = strdup(key->user)) && (group->name = strdup(key->name)) &&
        tsearch(group, &groups->tree, compare_keys))
        return groups->items[groups->count++] = group;
    if (group)
        group_free(group);
    return NULL;
}

/* Keys are made printable first, so that no two groups look alike in any output. */
static struct group *groups_find(struct groups *groups, const char *user, const char *name) {
    char texts[2][1024];
    snprintf(texts[0], sizeof *texts, "%s", user ? user : "");
    snprintf(texts[1], sizeof *texts, "%s", name ? name : "");
    struct group key = {text_make_printable(texts[0]), text_make_printable(texts[1])};
    struct group **found = tfind(&key, &groups->tree, compare_keys);
    return found ? *found : groups_add(groups, &key);
}

static void pair_add(struct pair *pair, double used, double requested) {
    if (used > 0 && requested > 0)
        *pair = (struct pair){pair->used + used, pair->requested + requested};
}

static void usage_add(struct usage *usage, const struct hr_run *run) {
    usage->runs++;
    usage->by_status[run->status]++;
    usage->runtime_sec += run->runtime_sec;
    usage->cpu_sec += run->cpu_sec;
    usage->peak_bytes = fmax(usage->peak_bytes, (double)run->peak_bytes);
    pair_add(&usage->cpu_core_sec, run->cpu_sec, run->job.cpus * run->runtime_sec);
    if (run->status != HR_COMPLETED)
        return;
    pair_add(&usage->memory_byte_sec, (double)run->peak_bytes * run->runtime_sec,
             (double)run->job.requested_bytes * run->runtime_sec);
    pair_add(&usage->time_sec, run->runtime_sec, run->job.requested_sec);
}

static int job_add(struct group *job, const struct hr_run *run) {
    if (run->job.requested_bytes > 0)
        job->last_request_bytes = (double)run->job.requested_bytes;
    if (run->curve_count > 2) {
        free(job->drawable_id);
        job->drawable_sec = run->job.start_sec;
        if (!(job->drawable_id = strdup(run->job.id)))
            return -ENOMEM;
    }
    if (run->peak_bytes == 0 || (run->status != HR_COMPLETED && run->status != HR_OOM))
        return 0;
    if (job->recent_count == SUMMARY_RECENT_RUNS)
        memmove(job->recent, job->recent + 1, --job->recent_count * sizeof *job->recent);
    if (!ARRAY_GROW(job->recent, job->recent_count))
        return -ENOMEM;
    job->recent[job->recent_count++] =
        (struct recent_run){run->job.start_sec, (float)run->peak_bytes, (float)run->job.input_bytes};
    return 0;
}

static void score_add(struct score *score, double p50, double p90, double actual) {
    if (p50 <= 0 || actual <= 0)
        return;
    score->points[score->runs % SUMMARY_POINTS].forecast = p50;
    score->points[score->runs++ % SUMMARY_POINTS].actual = actual;
    score->covered += actual <= p90;
    score->errors[(size_t)fmin(round(100 * fabs(p50 - actual) / actual), SUMMARY_ERROR_BINS - 1)]++;
}

static void warnings_add(struct warnings *warnings, const struct record *record, const char *kind,
                         enum hr_status death) {
    bool warned = false, died = record->run.status == death;
    for (size_t i = 0; i < record->event_count; i++)
        warned |= record->events[i].kind && strcmp(record->events[i].kind, kind) == 0;
    warnings->right += warned && died;
    warnings->unfounded += warned && record->run.status == HR_COMPLETED;
    warnings->missed += !warned && died && record->mode;
}

static void forecasts_add(struct summary *summary, const struct record *record) {
    const struct hr_run *run = &record->run;
    warnings_add(&summary->warnings[QUANTITY_PEAK], record, "memory_warning", HR_OOM);
    warnings_add(&summary->warnings[QUANTITY_RUNTIME], record, "time_warning", HR_TIMEOUT);
    for (enum stage stage = 0; stage < STAGE_COUNT && run->status == HR_COMPLETED && run->outlook_count > 0;
         stage++) {
        struct hr_outlook seen =
            stage == STAGE_START ? run->outlooks[0] : timeline_outlook(run, run->runtime_sec / 2);
        score_add(&summary->scores[QUANTITY_PEAK][stage], seen.peak_p50_bytes, seen.peak_p90_bytes,
                  (double)run->peak_bytes);
        score_add(&summary->scores[QUANTITY_RUNTIME][stage], seen.runtime_p50_sec, seen.runtime_p90_sec,
                  run->runtime_sec);
    }
}

int summary_add(const struct record *record, void *context) {
    struct summary *summary = context;
    const struct hr_run *run = &record->run;
    if (run->status == HR_RUNNING)
        return 0;
    struct group *name = groups_find(&summary->names, NULL, run->job.name);
    struct group *user = groups_find(&summary->users, run->job.user, NULL);
    struct group *job = groups_find(&summary->jobs, run->job.user, run->job.name);
    if (!name || !user || !job)
        return -ENOMEM;
    if (summary->total.runs == 0)
        summary->first_sec = run->job.start_sec;
    summary->last_sec = run->job.start_sec;
    usage_add(&summary->total, run);
    usage_add(&name->usage, run);
    usage_add(&user->usage, run);
    usage_add(&job->usage, run);
    forecasts_add(summary, record);
    return job_add(job, run);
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
    int order = compare_numbers(&b->usage.runtime_sec, &a->usage.runtime_sec);
    return order ? order : compare_keys(a, b);
}

static int by_unused_memory(const void *left, const void *right) {
    const struct group *a = *(struct group *const *)left, *b = *(struct group *const *)right;
    int order = compare_numbers(&(double){usage_unused_byte_sec(&b->usage)},
                                &(double){usage_unused_byte_sec(&a->usage)});
    return order ? order : by_runtime(left, right);
}

void summary_finish(struct summary *summary) {
    if (summary->total.runs == 0)
        return;
    for (size_t i = 0; i < summary->jobs.count; i++)
        summary->jobs.items[i]->jump =
            find_jump(summary->jobs.items[i]->recent, summary->jobs.items[i]->recent_count);
    qsort(summary->names.items, summary->names.count, sizeof(struct group *), by_runtime);
    qsort(summary->users.items, summary->users.count, sizeof(struct group *), by_runtime);
    qsort(summary->jobs.items, summary->jobs.count, sizeof(struct group *), by_unused_memory);
}

double pair_share(struct pair pair) {
    return pair.requested > 0 ? pair.used / pair.requested : NAN;
}

double score_cover(const struct score *score) {
    return pair_share((struct pair){(double)score->covered, (double)score->runs});
}

double score_median_error(const struct score *score) {
    for (size_t bin = 0, runs = 0; bin < SUMMARY_ERROR_BINS && score->runs > 0; bin++)
        if (2 * (runs += score->errors[bin]) >= score->runs)
            return (double)bin / 100;
    return NAN;
}

double usage_unused_byte_sec(const struct usage *usage) {
    return fmax(usage->memory_byte_sec.requested - usage->memory_byte_sec.used, 0);
}

double group_enough_bytes(const struct group *job) {
    /* After an OOM the true peak is not known. */
    bool wasteful = job->usage.by_status[HR_OOM] == 0 && usage_unused_byte_sec(&job->usage) > 0 &&
                    job->last_request_bytes > 2 * job->usage.peak_bytes;
    return wasteful ? size_round_up(REQUEST_MARGIN * job->usage.peak_bytes) : 0;
}
