#include "replay/workload.h"
#include "history/trace.h"
#include "os/array.h"
#include "os/cleanup.h"
#include <errno.h>
#include <string.h>

/* A run with its place in the file, followed in the same block by its curve and strings. */
struct entry {
    struct hr_run run;
    size_t line;
    struct hr_sample curve[];
};

double workload_arrival_sec(const struct hr_run *run) {
    const struct hr_job *job = &run->job;
    return job->has_submit && job->submit_sec < job->start_sec ? job->submit_sec : job->start_sec;
}

static struct entry *entry_create(const struct hr_run *run, size_t line) {
    struct hr_job job = run->job;
    size_t curve_size = run->curve_count * sizeof *run->curve;
    struct entry *entry = malloc(sizeof *entry + curve_size + hr_job_copy_strings(&job, NULL));
    if (!entry)
        return NULL;
    hr_job_copy_strings(&job, (char *)entry->curve + curve_size);
    *entry = (struct entry){*run, line};
    entry->run.job = job;
    entry->run.curve = curve_size ? memcpy(entry->curve, run->curve, curve_size) : NULL;
    entry->run.outlooks = NULL;
    entry->run.outlook_count = 0;
    return entry;
}

int workload_add(const struct record *record, void *context) {
    struct workload *workload = context;
    if (!ARRAY_GROW(workload->runs, workload->count))
        return -ENOMEM;
    struct entry *entry = entry_create(&record->run, workload->count);
    if (!entry)
        return -ENOMEM;
    workload->runs[workload->count++] = &entry->run;
    return 0;
}

static int by_arrival(const void *left, const void *right) {
    const struct entry *a = *(const struct entry *const *)left, *b = *(const struct entry *const *)right;
    double gap_sec = workload_arrival_sec(&a->run) - workload_arrival_sec(&b->run);
    if (gap_sec != 0)
        return gap_sec < 0 ? -1 : 1;
    return (a->line > b->line) - (a->line < b->line);
}

int workload_read(struct workload *workload, const char *path, struct error *error) {
    int result = trace_read(path, workload_add, workload, error);
    if (result == -ENOMEM)
        return error_errno(error, result, "cannot hold %s after %zu jobs", path, workload->count);
    if (result >= 0 && workload->count > 0)
        qsort(workload->runs, workload->count, sizeof(struct hr_run *), by_arrival);
    return result;
}

void workload_clear(struct workload *workload) {
    for (size_t i = 0; i < workload->count; i++)
        free(workload->runs[i]);
    free(workload->runs);
    *workload = (struct workload){0};
}
