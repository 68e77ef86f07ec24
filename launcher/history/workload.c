#include "history/parts.h"
#include "history/trace.h"
#include "os/array.h"
#include "os/cleanup.h"
#include <errno.h>
#include <string.h>

/* A run, followed in the same block by its curve, series, output and strings. */
struct held_run {
    struct hr_run run;
    size_t line;
    double ceilings[HR_RESOURCE_COUNT];
    struct printed printed;
};

double workload_arrival_sec(const struct hr_run *run) {
    const struct hr_job *job = &run->job;
    return job->has_submit && job->submit_sec < job->start_sec ? job->submit_sec : job->start_sec;
}

struct hr_limits workload_limits(const struct hr_run *run) {
    struct hr_limits limits = {.ceiling_bytes = run->job.requested_bytes,
                               .ceiling_sec = run->job.requested_sec};
    for (enum hr_resource resource = HR_FIRST_FURTHER; resource < HR_RESOURCE_COUNT; resource++)
        hr_limits_set_ceiling(&limits, resource, ((const struct held_run *)run)->ceilings[resource]);
    return limits;
}

const struct printed *workload_printed(const struct hr_run *run) {
    return &((const struct held_run *)run)->printed;
}

static void *append(char **end, const void *items, size_t size) {
    *end += size;
    return size ? memcpy(*end - size, items, size) : NULL;
}

static size_t printed_size(const struct record *record) {
    size_t size = 0;
    for (size_t i = 0; i < record->output_count; i++)
        size += sizeof *record->output + record->output[i].length;
    return size;
}

/* The pieces go at `end`, which is aligned for them, and their texts at `text`. */
static struct printed hold_printed(const struct record *record, char *end, char *text) {
    struct hr_output *pieces = append(&end, record->output, record->output_count * sizeof *pieces);
    for (size_t i = 0; pieces && i < record->output_count; i++) {
        append(&text, pieces[i].text, pieces[i].length);
        pieces[i].text = text - pieces[i].length;
    }
    return (struct printed){pieces, record->output_count};
}

static struct held_run *hold(const struct record *record, size_t line) {
    struct hr_run run = record->run;
    size_t size = run.curve_count * sizeof *run.curve + run.series_count * sizeof *run.series;
    for (size_t i = 0; i < run.series_count; i++)
        size += run.series[i].count * sizeof(struct hr_point);
    struct held_run *held =
        malloc(sizeof *held + size + hr_job_copy_strings(&run.job, NULL) + printed_size(record));
    if (!held)
        return NULL;
    char *end = (char *)(held + 1);
    struct hr_series *series = append(&end, run.series, run.series_count * sizeof *series);
    for (size_t i = 0; series && i < run.series_count; i++)
        series[i].points = append(&end, series[i].points, series[i].count * sizeof(struct hr_point));
    run.curve = append(&end, run.curve, run.curve_count * sizeof *run.curve);
    char *strings = end + record->output_count * sizeof *record->output;
    struct printed printed = hold_printed(record, end, strings + hr_job_copy_strings(&run.job, strings));
    *held = (struct held_run){
        {run.job, run.status, run.runtime_sec, run.peak_bytes, run.cpu_sec, run.curve, run.curve_count,
         .series = series, run.series_count, .node_count = run.node_count, run.missing_count,
         .cache_peak_bytes = run.cache_peak_bytes, run.reused_bytes, run.reuse_is_measured, run.is_stalled},
        line,
        .printed = printed};
    for (enum hr_resource resource = 0; resource < HR_RESOURCE_COUNT; resource++)
        held->ceilings[resource] = hr_limits_ceiling(&record->limits, resource);
    return held;
}

int workload_add(const struct record *record, void *context) {
    struct workload *workload = context;
    struct held_run *held =
        ARRAY_GROW(workload->runs, workload->count) ? hold(record, workload->count) : NULL;
    if (held)
        workload->runs[workload->count++] = &held->run;
    return held ? 0 : -ENOMEM;
}

static int add_or_merge(const struct record *record, void *context) {
    struct merger *merger = context;
    return record->part.count > 0 ? merger_add_record(record, merger) : workload_add(record, merger->context);
}

static int by_arrival(const void *left, const void *right) {
    const struct held_run *a = *(const struct held_run *const *)left,
                          *b = *(const struct held_run *const *)right;
    double gap_sec = workload_arrival_sec(&a->run) - workload_arrival_sec(&b->run);
    if (gap_sec != 0)
        return gap_sec < 0 ? -1 : 1;
    return (a->line > b->line) - (a->line < b->line);
}

void workload_sort(struct workload *workload) {
    if (workload->count > 0)
        qsort(workload->runs, workload->count, sizeof(struct hr_run *), by_arrival);
}

int workload_read(struct workload *workload, const char *path, struct error *error) {
    CLEANUP(merger_release) struct merger merger = {workload_add, workload};
    int result = trace_read(path, add_or_merge, &merger, error);
    if (result >= 0)
        result = merger_flush(&merger);
    if (result == -ENOMEM)
        return error_errno(error, result, "cannot hold %s after %zu jobs", path, workload->count);
    if (result >= 0)
        workload_sort(workload);
    return result;
}

void workload_clear(struct workload *workload) {
    for (size_t i = 0; i < workload->count; i++)
        free(workload->runs[i]);
    free(workload->runs);
    *workload = (struct workload){0};
}
