#include "report/summary.h"

#include "os/array.h"
#include "os/cleanup.h"
#include "report/timeline.h"
#include "text/hash.h"
#include "text/units.h"
#include <errno.h>
#include <headroom/identity.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

#define JUMP_RUNS 24
#define JUMP_LEAST_EARLIER_RUNS 5
#define JUMP_LEAST_BYTES (16 * MIB)
#define JUMP_RATIO 1.5
#define JUMP_RATIO_OF_ONE_RUN 2.0
#define REQUEST_MARGIN 1.2
#define LEAST_DRIVEN_RUNS 5
#define LEAST_SPREAD 0.02
#define LEAST_EXPLAINED 0.35
#define RUNTIME_DISCOUNT 0.7

struct summary *summary_create(void) {
    struct summary *summary = calloc(1, sizeof *summary);
    for (int i = 0; summary && i < SCORE_COUNT; i++)
        summary->scores[i] = (struct score){i / 2, i % 2};
    if (summary)
        summary->monday_sec = (double)mktime(&(struct tm){.tm_year = 124, .tm_mday = 1, .tm_isdst = -1});
    return summary;
}

static void group_free(struct group *group) {
    free(group->recent);
    free(group->parameters);
    free(group->drawable_id);
    free(group);
}

static void groups_free(struct groups *groups) {
    for (size_t i = 0; i < groups->count; i++)
        if (groups->slots || groups->items[i]->is_sum)
            group_free(groups->items[i]);
    free(groups->items);
    free(groups->slots);
}

void summary_destroy(struct summary **summary) {
    if (!*summary)
        return;
    struct groups *all[] = {&(*summary)->names, &(*summary)->users, &(*summary)->jobs, &(*summary)->accounts,
                            &(*summary)->qos};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        groups_free(all[i]);
    free((*summary)->idlest_users.items);
    free((*summary)->idlest_jobs.items);
    free(*summary);
}

static int compare_keys(const void *left, const void *right) {
    const struct group *a = left, *b = right;
    int order = strcmp(a->kind, b->kind);
    return order ? order : strcmp(a->user, b->user);
}

/* The group's slot, or the free one that it would take. */
static struct group **find_slot(const struct groups *groups, const struct group *key) {
    size_t at = (size_t)(key->hash >> 20) & (groups->slot_count - 1);
    while (groups->slots[at] &&
           (groups->slots[at]->hash != key->hash || compare_keys(groups->slots[at], key) != 0))
        at = (at + 1) & (groups->slot_count - 1);
    return &groups->slots[at];
}

static bool make_room(struct groups *groups) {
    if (2 * groups->count < groups->slot_count)
        return true;
    size_t count = MAX(2 * groups->slot_count, 16);
    struct group **slots = calloc(count, sizeof(struct group *));
    if (!slots)
        return false;
    free(groups->slots);
    groups->slots = slots;
    groups->slot_count = count;
    for (size_t i = 0; i < groups->count; i++)
        *find_slot(groups, groups->items[i]) = groups->items[i];
    return true;
}

/* One allocation holds the group and its texts. */
static struct group *group_create(struct groups *groups, const struct group *key) {
    size_t size = strlen(key->user) + strlen(key->kind) + strlen(key->name) + 3;
    struct group *group = ARRAY_GROW(groups->items, groups->count) ? calloc(1, sizeof *group + size) : NULL;
    if (!group)
        return NULL;
    char *user = (char *)(group + 1), *kind = stpcpy(user, key->user) + 1,
         *name = stpcpy(kind, key->kind) + 1;
    stpcpy(name, key->name);
    *group = (struct group){user, kind, key->hash, name};
    return *find_slot(groups, key) = groups->items[groups->count++] = group;
}

#define KEY_SIZE 1024

/* Keys are made printable first, so that no two groups look alike in any output. */
static const char *printable_copy(const char *text, char *copy) {
    *(char *)mempcpy(copy, text ? text : "", text ? strnlen(text, KEY_SIZE - 1) : 0) = '\0';
    return text_make_printable(copy);
}

static struct group *group_add(struct groups *groups, const char *user, const char *name, bool by_kind,
                               const struct usage *usage) {
    char texts[2][KEY_SIZE], kind[HR_KIND_SIZE];
    struct group key = {printable_copy(user, texts[0]), texts[1], .name = printable_copy(name, texts[1])};
    if (by_kind && strlen(key.name) < sizeof kind) {
        hr_name_kind(key.name, kind);
        key.kind = kind;
    }
    key.hash = (hash_text(key.user) * HASH_PRIME ^ hash_text(key.kind)) * HASH_PRIME;
    if (!make_room(groups))
        return NULL;
    struct group *group = *find_slot(groups, &key);
    group = group ? group : group_create(groups, &key);
    if (!group)
        return NULL;
    if (group->name != group->kind && strcmp(group->name, key.name) != 0)
        group->name = group->kind;
    usage_add(&group->usage, usage);
    return group;
}

static int compare_numbers(const void *left, const void *right) {
    return (*(const double *)left > *(const double *)right) -
           (*(const double *)left < *(const double *)right);
}

struct parameter_search {
    struct group *job;
    struct recent_run *run;
};

static void add_parameter(const struct hr_attribute *parameter, void *context) {
    const struct parameter_search *search = context;
    struct group *job = search->job;
    if (parameter->text || (!job->parameters && !(job->parameters = calloc(DRIVER_COUNT - DRIVER_PARAMETER,
                                                                           sizeof *job->parameters))))
        return;
    for (size_t i = 0; i < DRIVER_COUNT - DRIVER_PARAMETER; i++) {
        if (!*job->parameters[i])
            TEXT_ADD(job->parameters[i], "%s", parameter->key);
        if (strcmp(job->parameters[i], parameter->key) == 0) {
            search->run->drivers[DRIVER_PARAMETER + i] = (float)fmin(parameter->number, 0x1p60);
            return;
        }
    }
}

/* Runs are sorted as the numbers that they start with. */
static int add_recent(struct group *job, const struct record *record, bool with_parameters) {
    const struct hr_run *run = &record->run;
    const char *number = run->job.name ? strpbrk(run->job.name, "0123456789") : NULL;
    if (job->recent_count == SUMMARY_RECENT_RUNS) {
        size_t dropped = SUMMARY_RECENT_RUNS / 4;
        qsort(job->recent, job->recent_count, sizeof *job->recent, compare_numbers);
        memmove(job->recent, job->recent + dropped, (job->recent_count -= dropped) * sizeof *job->recent);
        job->recent_since_sec = job->recent->start_sec;
    }
    if (run->job.start_sec < job->recent_since_sec)
        return 0;
    if (!ARRAY_GROW(job->recent, job->recent_count))
        return -ENOMEM;
    struct recent_run *recent = &job->recent[job->recent_count++];
    *recent = (struct recent_run){run->job.start_sec,
                                  (float)run->peak_bytes,
                                  (float)outcome_requested_bytes(record),
                                  {(float)run->job.input_bytes, (float)run->job.cpus,
                                   number ? (float)strtoul(number, NULL, 10) : 0, (float)run->runtime_sec}};
    return with_parameters
               ? hr_job_parameters(&run->job, add_parameter, &(struct parameter_search){job, recent})
               : 0;
}

static int job_add(struct group *job, const struct record *record, bool with_parameters) {
    const struct hr_run *run = &record->run;
    bool is_last = run->job.start_sec >= job->last_sec;
    if (outcome_requested_bytes(record) > 0 && (is_last || job->last_request_bytes == 0))
        job->last_request_bytes = outcome_requested_bytes(record);
    if (is_last) {
        job->last_sec = run->job.start_sec;
        job->last_request_sec = run->job.requested_sec;
        job->last_cpus = run->job.cpus;
    }
    job->longest_sec = fmax(job->longest_sec, run->runtime_sec);
    job->most_cores = fmax(job->most_cores, hr_run_use(run, HR_CPU));
    if (run->curve_count > 2 && run->job.start_sec >= job->drawable_sec) {
        free(job->drawable_id);
        job->drawable_sec = run->job.start_sec;
        if (!(job->drawable_id = strdup(run->job.id)))
            return -ENOMEM;
    }
    if (run->peak_bytes == 0 || (!run_is_measured_whole(run) && run->status != HR_OOM) ||
        outcome_is_eviction(record))
        return 0;
    return add_recent(job, record, with_parameters);
}

static void weeks_add(struct summary *summary, const struct hr_run *run, const struct usage *usage) {
    double from = (run->job.start_sec - summary->monday_sec) / WEEK_SEC,
           to = from + fmax(run->runtime_sec, 1) / WEEK_SEC;
    double first = fmax(floor(from), ceil(to) - SUMMARY_WEEKS);
    for (int i = 0; i < SUMMARY_WEEKS && first + i < to; i++) {
        double number = first + i, start_sec = summary->monday_sec + number * WEEK_SEC;
        struct week *week = &summary->weeks[(size_t)fmod(fabs(number + 1e6), SUMMARY_WEEKS)];
        if (week->start_sec < start_sec)
            *week = (struct week){start_sec};
        if (week->start_sec == start_sec)
            allocated_add(week->allocated, usage->allocated,
                          (fmin(to, number + 1) - fmax(from, number)) / (to - from));
    }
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
    const char *kind = resource == HR_MEMORY ? "memory_warning" : "time_warning";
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
    summary->running_count += run->status == HR_RUNNING;
    if (run->status == HR_RUNNING)
        return 0;
    struct usage usage = usage_of(record);
    struct group *job = group_add(&summary->jobs, run->job.user, run->job.name, !summary->by_name, &usage);
    if (!job ||
        !group_add(&summary->accounts, NULL, hr_job_text(&run->job, HR_ATTR_ACCOUNT), false, &usage) ||
        !group_add(&summary->qos, NULL, hr_job_text(&run->job, HR_ATTR_QOS), false, &usage))
        return -ENOMEM;
    if (summary->total.totals[TOTAL_RUNS] == 0 || run->job.start_sec < summary->first_sec)
        summary->first_sec = run->job.start_sec;
    summary->last_sec = fmax(summary->last_sec, run->job.start_sec);
    summary->last_job = job;
    usage_add(&summary->total, &usage);
    for (size_t i = 0; i < ALLOCATION_KINDS; i++) {
        summary->unmeasured_counts[i] += usage.allocated[i].measured < usage.allocated[i].all;
        summary->unallocated_counts[i] +=
            i != ALLOCATED_GPUS && usage.allocated[i].all == 0 && run->runtime_sec > 0;
    }
    weeks_add(summary, run, &usage);
    saving_add_resized(&summary->resized, record);
    saving_add_rescued(&summary->rescued, record);
    for (enum hr_resource resource = 0; resource < SCORED_RESOURCES; resource++)
        warnings_add(summary->warnings[resource], record, resource);
    for (int i = 0; i < SCORE_COUNT && run_is_measured_whole(run) && run->outlook_count > 0; i++)
        score_add(&summary->scores[i], run);
    return job_add(job, record, summary->keeps_parameters);
}

struct spread {
    double least, median, most;
};

static struct spread spread_of(const struct recent_run *runs, size_t count, bool of_input) {
    double sorted[JUMP_RUNS];
    for (size_t i = 0; i < count; i++)
        sorted[i] = of_input ? runs[i].drivers[DRIVER_INPUT] : runs[i].peak_bytes;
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

static int by_idle_share(const void *left, const void *right) {
    const struct group *a = *(struct group *const *)left, *b = *(struct group *const *)right;
    int order = compare_numbers(&b->idle_share, &a->idle_share);
    return order ? order : by_runtime(left, right);
}

static int by_kind(const void *left, const void *right) {
    return strcmp((*(struct group *const *)left)->kind, (*(struct group *const *)right)->kind);
}

static int by_user(const void *left, const void *right) {
    return strcmp((*(struct group *const *)left)->user, (*(struct group *const *)right)->user);
}

static struct group *sum_of(struct group *const *jobs, size_t count) {
    struct group *sum = malloc(sizeof *sum);
    if (sum)
        *sum = (struct group){jobs[0]->user, jobs[0]->kind, .name = jobs[0]->name, .is_sum = true};
    for (size_t i = 0; sum && i < count; i++) {
        usage_add(&sum->usage, &jobs[i]->usage);
        sum->name = strcmp(sum->name, jobs[i]->name) == 0 ? sum->name : sum->kind;
    }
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

/* Sorts `groups`, or else a copy of its list. */
static int rank_by_idle(struct groups *groups, struct groups *copy, const struct usage *total) {
    for (struct group **group = groups->items; group < groups->items + groups->count; group++) {
        (*group)->idle_share = 0;
        for (size_t i = 0; i < ALLOCATION_KINDS; i++)
            (*group)->idle_share +=
                fmax(share_of((*group)->usage.allocated[i].idle, total->allocated[i].idle), 0);
    }
    if (copy && !(copy->items = calloc(groups->count, sizeof(struct group *))))
        return -ENOMEM;
    if (copy)
        memcpy(copy->items, groups->items, (copy->count = groups->count) * sizeof(struct group *));
    qsort((copy ? copy : groups)->items, groups->count, sizeof(struct group *), by_idle_share);
    return 0;
}

static void finish_job(struct group *job) {
    if (job->recent_count > 0)
        qsort(job->recent, job->recent_count, sizeof *job->recent, compare_numbers);
    size_t count = MIN(job->recent_count, JUMP_RUNS);
    job->jump = count > 0 ? find_jump(job->recent + job->recent_count - count, count) : job->jump;
}

static void finish_weeks(struct summary *summary) {
    struct week *weeks = summary->weeks;
    qsort(weeks, SUMMARY_WEEKS, sizeof *weeks, compare_numbers);
    for (size_t i = 0; i < SUMMARY_WEEKS; i++)
        if (weeks[i].start_sec > fmax(weeks[SUMMARY_WEEKS - 1].start_sec - SUMMARY_WEEKS * WEEK_SEC, 0))
            weeks[summary->week_count++] = weeks[i];
}

int summary_finish(struct summary *summary) {
    const struct usage *total = &summary->total;
    if (total->totals[TOTAL_RUNS] == 0)
        return 0;
    if (group_jobs(&summary->jobs, by_kind, &summary->names) < 0 ||
        group_jobs(&summary->jobs, by_user, &summary->users) < 0 ||
        rank_by_idle(&summary->users, &summary->idlest_users, total) < 0 ||
        rank_by_idle(&summary->jobs, &summary->idlest_jobs, total) < 0)
        return -ENOMEM;
    rank_by_idle(&summary->accounts, NULL, total);
    rank_by_idle(&summary->qos, NULL, total);
    for (size_t i = 0; i < summary->jobs.count; i++)
        finish_job(summary->jobs.items[i]);
    finish_weeks(summary);
    qsort(summary->names.items, summary->names.count, sizeof(struct group *), by_runtime);
    qsort(summary->users.items, summary->users.count, sizeof(struct group *), by_runtime);
    qsort(summary->jobs.items, summary->jobs.count, sizeof(struct group *), by_unused_memory);
    return 0;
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

double group_enough_bytes(const struct group *job) {
    /* After an OOM the true peak is not known. */
    bool wasteful = job->usage.totals[HR_OOM] == 0 && usage_unused_byte_sec(&job->usage) > 0 &&
                    job->last_request_bytes > 2 * job->usage.peak_bytes;
    return wasteful ? size_round_up(REQUEST_MARGIN * job->usage.peak_bytes) : 0;
}

struct hr_request group_request(const struct group *job) {
    const double *totals = job->usage.totals;
    bool knows_peak = totals[HR_COMPLETED] > 0 && totals[HR_OOM] == 0 && job->usage.peak_bytes > 0;
    double time_sec =
        totals[HR_COMPLETED] > 0 && totals[HR_TIMEOUT] == 0 ? REQUEST_MARGIN * job->longest_sec : 0;
    double step_sec = time_sec > 2 * HOUR_SEC ? HOUR_SEC : time_sec > 600 ? 600 : 60;
    double bytes = knows_peak ? size_round_up(REQUEST_MARGIN * job->usage.peak_bytes) : 0;
    /* The margin is no reason to raise a request that has always been enough. */
    if (job->last_request_bytes >= job->usage.peak_bytes)
        bytes = fmin(bytes, job->last_request_bytes);
    time_sec = ceil(time_sec / step_sec) * step_sec;
    if (job->last_request_sec >= job->longest_sec)
        time_sec = fmin(time_sec, job->last_request_sec);
    return (struct hr_request){(uint64_t)fmin(bytes, 0x1p60), time_sec,
                               fmin(ceil(job->most_cores), job->last_cpus)};
}

/* The share of the variance of the peaks that a power of the driver explains, less what chance would. */
static double explained_share(const struct group *job, enum driver driver) {
    double count = 0, x = 0, y = 0, xx = 0, xy = 0, yy = 0;
    for (const struct recent_run *run = job->recent; run < job->recent + job->recent_count; run++) {
        if (!(run->drivers[driver] > 0))
            continue;
        double across = logf(run->drivers[driver]), up = logf(run->peak_bytes);
        count++, x += across, y += up, xx += across * across, xy += across * up, yy += up * up;
    }
    double spread_x = count * xx - x * x, spread_y = count * yy - y * y, together = count * xy - x * y;
    bool varies = fmin(spread_x, spread_y) > LEAST_SPREAD * LEAST_SPREAD * count * count;
    return count >= LEAST_DRIVEN_RUNS && 2 * count >= (double)job->recent_count && varies
               ? together * together / spread_x / spread_y - 2 / count
               : 0;
}

/* The run time is known only afterwards, so it counts for less. */
enum driver group_driver(const struct group *job) {
    enum driver best = DRIVER_COUNT;
    double most = LEAST_EXPLAINED;
    for (enum driver driver = 0; driver < DRIVER_COUNT; driver++) {
        double share = explained_share(job, driver) * (driver == DRIVER_RUNTIME ? RUNTIME_DISCOUNT : 1);
        best = share > most ? driver : best;
        most = fmax(most, share);
    }
    return best;
}
