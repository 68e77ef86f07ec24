#include "report/summary.h"

#include "os/array.h"
#include "os/cleanup.h"
#include "report/chart.h"
#include <errno.h>
#include <headroom/identity.h>
#include <math.h>
#include <string.h>
#include <time.h>

struct summary *summary_create(void) {
    struct summary *summary = calloc(1, sizeof *summary);
    if (!summary)
        return NULL;
    for (int i = 0; i < SCORE_COUNT; i++)
        summary->scores[i] = (struct score){i / 2, i % 2};
    summary->monday_sec = (double)mktime(&(struct tm){.tm_year = 124, .tm_mday = 1, .tm_isdst = -1});
    return summary;
}

void summary_destroy(struct summary **summary) {
    if (!*summary)
        return;
    struct groups *all[] = {&(*summary)->names, &(*summary)->users, &(*summary)->jobs, &(*summary)->accounts,
                            &(*summary)->qos};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        groups_release(all[i]);
    free(*summary);
}

static void weeks_add(struct summary *summary, const struct hr_run *run, const struct usage *usage) {
    double from = (run->job.start_sec - summary->monday_sec) / WEEK_SEC,
           to = from + fmax(run->runtime_sec, 1) / WEEK_SEC;
    double first = fmax(floor(from), ceil(to) - SUMMARY_WEEKS);
    for (int i = 0; i < SUMMARY_WEEKS && first + i < to; i++) {
        double number = first + i, start_sec = summary->monday_sec + number * WEEK_SEC;
        struct week *week = &summary->weeks[(uint64_t)fabs(number + 1e6) % SUMMARY_WEEKS];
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

static void warnings_add(struct warning_counts *counts, const struct record *record,
                         enum hr_resource resource) {
    static const char *const kinds[SCORED_RESOURCES] = {
        [HR_MEMORY] = "memory_warning", [HR_TIME] = "time_warning"};
    bool warned = record_has_event(record, kinds[resource]);
    bool hit = record->run.status == ceiling_status(resource) && !outcome_is_eviction(record);
    counts->right += warned && hit;
    counts->unfounded += warned && record->run.status == HR_COMPLETED;
    counts->missed += !warned && hit && record->mode;
}

/* Returns the run's job. A name that is too long for a kind stays as it is. */
static struct group *add_to_groups(struct summary *summary, const struct hr_job *about,
                                   const struct usage *usage) {
    const char *account = hr_job_text(about, HR_ATTR_ACCOUNT), *qos = hr_job_text(about, HR_ATTR_QOS);
    char kind[HR_KIND_SIZE];
    hr_name_kind(about->name, kind);
    bool by_name = summary->by_name || (about->name && strlen(about->name) >= sizeof kind);
    struct group *job =
        groups_add(&summary->jobs, about->user, by_name ? about->name : kind, about->name, usage);
    if (!job || !groups_add(&summary->accounts, NULL, account, account, usage) ||
        !groups_add(&summary->qos, NULL, qos, qos, usage))
        return NULL;
    summary->last_kind = by_name ? group_hash(about->user, kind) : job->hash;
    return job;
}

int summary_add(const struct record *record, void *context) {
    struct summary *summary = context;
    const struct hr_run *run = &record->run;
    summary->running_count += run->status == HR_RUNNING;
    if (run->status == HR_RUNNING)
        return 0;
    struct usage usage = usage_of(record);
    struct group *job = add_to_groups(summary, &run->job, &usage);
    if (!job)
        return -ENOMEM;
    if (summary->total.totals[TOTAL_RUNS] == 0 || run->job.start_sec < summary->first_sec)
        summary->first_sec = run->job.start_sec;
    summary->last_sec = fmax(summary->last_sec, run->job.start_sec);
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
        warnings_add(&summary->warnings[resource], record, resource);
    for (int i = 0; i < SCORE_COUNT && run_is_measured_whole(run) && run->outlook_count > 0; i++)
        score_add(&summary->scores[i], run);
    return group_note_run(job, record, summary->keeps_parameters);
}

static int by_start(const void *left, const void *right) {
    return ORDER(((const struct week *)left)->start_sec, ((const struct week *)right)->start_sec);
}

static void finish_weeks(struct summary *summary) {
    struct week *weeks = summary->weeks;
    qsort(weeks, SUMMARY_WEEKS, sizeof *weeks, by_start);
    for (size_t i = 0; i < SUMMARY_WEEKS; i++)
        if (weeks[i].start_sec > fmax(weeks[SUMMARY_WEEKS - 1].start_sec - SUMMARY_WEEKS * WEEK_SEC, 0))
            weeks[summary->week_count++] = weeks[i];
}

static void find_idle_shares(const struct groups *groups, const struct usage *total) {
    for (size_t at = 0; at < groups->count; at++) {
        struct group *group = groups->items[at];
        group->idle_share = 0;
        for (size_t i = 0; i < ALLOCATION_KINDS; i++)
            group->idle_share += fmax(share_of(group->usage.allocated[i].idle, total->allocated[i].idle), 0);
    }
}

int summary_finish(struct summary *summary) {
    const struct groups *ranked[] = {&summary->users, &summary->jobs, &summary->accounts, &summary->qos};
    if (groups_sum(&summary->jobs, group_by_kind, &summary->names) < 0 ||
        groups_sum(&summary->jobs, group_by_user, &summary->users) < 0)
        return -ENOMEM;
    for (size_t i = 0; i < COUNT_OF(ranked); i++)
        find_idle_shares(ranked[i], &summary->total);
    for (size_t i = 0; i < summary->jobs.count; i++)
        group_finish(summary->jobs.items[i]);
    finish_weeks(summary);
    return 0;
}

double score_median_error(const struct score *score) {
    for (size_t bin = 0, runs = 0; bin < SUMMARY_ERROR_BINS && score->runs > 0; bin++)
        if (2 * (runs += score->errors[bin]) >= score->runs)
            return (double)bin / 100;
    return NAN;
}
