/* What a run used, and the merging of the runs that were measured on each of a job's nodes. */
#include "model/numbers.h"
#include <headroom/run.h>
#include <stdlib.h>
#include <strings.h>

static const char *const names[] = {
    [HR_COMPLETED] = "completed", [HR_FAILED] = "failed",   [HR_OOM] = "oom",   [HR_TIMEOUT] = "timeout",
    [HR_CANCELLED] = "cancelled", [HR_RUNNING] = "running", [HR_LOST] = "lost",
};

const char *hr_status_name(enum hr_status status) {
    return names[status];
}

bool hr_status_parse(const char *word, enum hr_status *status) {
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        if (strcasecmp(word, names[i]) == 0) {
            *status = (enum hr_status)i;
            return true;
        }
    }
    return false;
}

double hr_series_peak(const struct hr_series *series) {
    double peak = 0;
    for (size_t i = 0; i < series->count; i++)
        peak = greater(series->points[i].value, peak);
    return peak;
}

double hr_run_use(const struct hr_run *run, enum hr_resource resource) {
    const double in_fields[HR_FIRST_FURTHER] = {
        [HR_MEMORY] = run->peak_bytes,
        [HR_TIME] = run->runtime_sec,
        [HR_CPU] = run->runtime_sec > 0 ? run->cpu_sec / run->runtime_sec : 0,
    };
    if (resource < HR_FIRST_FURTHER)
        return in_fields[resource];
    double peak = 0;
    for (size_t i = 0; i < run->series_count; i++)
        if (run->series[i].resource == resource)
            peak = greater(hr_series_peak(&run->series[i]), peak);
    return peak;
}

unsigned hr_version(void) {
    return HR_VERSION;
}

struct merged_run {
    struct hr_run run;
    struct hr_sample curve[HR_MAX_SAMPLES];
    struct hr_series series[HR_MAX_SERIES];
    struct hr_point points[HR_MAX_SERIES][HR_MAX_POINTS + 1];
    struct hr_part parts[HR_MAX_PARTS];
};

/* The job has the status that ranks highest among its nodes. */
static const int status_ranks[] = {[HR_COMPLETED] = 0, [HR_LOST] = 1,    [HR_FAILED] = 2, [HR_CANCELLED] = 3,
                                   [HR_TIMEOUT] = 4,   [HR_RUNNING] = 5, [HR_OOM] = 6};

static double combine(enum hr_resource resource, double a, double b) {
    return hr_resource_describe(resource)->combine == HR_COMBINE_SUM ? a + b : greater(a, b);
}

/* A node that ran out of memory needed more than it shows, so it counts as the fullest. */
static int fullest_first(const void *left, const void *right) {
    const struct hr_run *a = *(const struct hr_run *const *)left, *b = *(const struct hr_run *const *)right;
    if ((a->status == HR_OOM) != (b->status == HR_OOM))
        return a->status == HR_OOM ? -1 : 1;
    if (a->peak_bytes != b->peak_bytes)
        return a->peak_bytes > b->peak_bytes ? -1 : 1;
    return (a > b) - (a < b);
}

/* The curve has the fullest node's need, and the CPU use of all the nodes. */
static void add_cpu_use(struct merged_run *merged, const struct hr_run *node) {
    size_t from = 0;
    for (struct hr_sample *to = merged->curve; to < merged->curve + merged->run.curve_count; to++) {
        while (from < node->curve_count && node->curve[from].t_sec < to->t_sec)
            from++;
        if (from < node->curve_count && !isnan(node->curve[from].cpu_cores))
            to->cpu_cores = combine(HR_CPU, to->cpu_cores, node->curve[from].cpu_cores);
    }
}

/* A point covers the time since the one before, so it takes the highest of the other's points over that time.
 */
static void combine_points(struct hr_point *points, size_t count, const struct hr_series *other) {
    size_t from = 0;
    for (size_t i = 0; i < count; i++) {
        double highest = 0;
        for (; from < other->count && other->points[from].t_sec <= points[i].t_sec; from++)
            highest = greater(other->points[from].value, highest);
        if (from < other->count && (from == 0 || other->points[from - 1].t_sec < points[i].t_sec))
            highest = greater(other->points[from].value, highest);
        points[i].value = combine(other->resource, points[i].value, highest);
    }
}

static void add_series(struct merged_run *merged, const struct hr_series *added) {
    size_t at = 0, *count = &merged->run.series_count;
    while (at < *count &&
           (merged->series[at].resource != added->resource || merged->series[at].device != added->device))
        at++;
    if (at == HR_MAX_SERIES || !hr_resource_describe(added->resource))
        return;
    struct hr_series *series = &merged->series[at];
    struct hr_point *points = merged->points[at];
    if (at == *count)
        merged->series[(*count)++] = (struct hr_series){added->resource, added->device, points};
    combine_points(points, series->count, added);
    /* Past the end of the nodes so far, this node's points stand alone. */
    double end_sec = series->count ? points[series->count - 1].t_sec : -INFINITY;
    for (size_t i = 0; i < added->count; i++) {
        if (added->points[i].t_sec > end_sec) {
            points[series->count] = added->points[i];
            series->count = hr_points_thin(points, series->count + 1, HR_MAX_POINTS);
        }
    }
}

static void add_node(struct merged_run *merged, const struct hr_run *node) {
    struct hr_run *run = &merged->run;
    if (status_ranks[node->status] > status_ranks[run->status])
        run->status = node->status;
    run->peak_bytes = bytes_of(combine(HR_MEMORY, run->peak_bytes, node->peak_bytes));
    run->cache_peak_bytes = bytes_of(combine(HR_MEMORY, run->cache_peak_bytes, node->cache_peak_bytes));
    run->reused_bytes = (float)combine(HR_MEMORY, run->reused_bytes, node->reused_bytes);
    run->reuse_is_measured &= node->reuse_is_measured;
    run->is_stalled |= node->is_stalled;
    run->runtime_sec = combine(HR_TIME, run->runtime_sec, node->runtime_sec);
    run->cpu_sec = combine(HR_CPU, run->cpu_sec, node->cpu_sec);
    for (size_t i = 0; i < node->series_count; i++)
        add_series(merged, &node->series[i]);
}

static void keep_parts(struct merged_run *merged, const struct hr_run **ranked, size_t count) {
    size_t kept = merged->run.part_count = count < HR_MAX_PARTS ? count : HR_MAX_PARTS;
    for (size_t i = 0; i < kept; i++) {
        const struct hr_run *node = ranked[i ? i * (count - 1) / (kept - 1) : 0];
        merged->parts[i] = (struct hr_part){node->host, node->status};
        for (enum hr_resource resource = 0; resource < HR_RESOURCE_COUNT; resource++)
            merged->parts[i].use[resource] = hr_run_use(node, resource);
    }
}

/* A node joins a job with its first task, which may be long after the start. The longest run time bounds the
 * delay, since the nodes' clocks may disagree. */
static void start_with_first(struct merged_run *merged, const struct hr_run **ranked, size_t count) {
    struct hr_run *run = &merged->run;
    for (size_t i = 0; i < count; i++)
        run->job.start_sec = lesser(run->job.start_sec, ranked[i]->job.start_sec);
    double delay_sec =
        lesser(ranked[0]->job.start_sec - run->job.start_sec, run->runtime_sec - ranked[0]->runtime_sec);
    for (size_t i = 0; delay_sec > 0 && i < run->curve_count; i++)
        merged->curve[i].t_sec += delay_sec;
}

static void merge_ranked(struct merged_run *merged, const struct hr_run **ranked, size_t count,
                         size_t node_count) {
    const struct hr_run *fullest = ranked[0];
    merged->run = (struct hr_run){
        .job = fullest->job,
        .curve = merged->curve,
        .curve_count = hr_curve_thin(fullest->curve, fullest->curve_count, merged->curve, HR_MAX_SAMPLES),
        .outlooks = fullest->outlooks,
        .outlook_count = fullest->outlook_count,
        .series = merged->series,
        .host = fullest->host,
        .parts = merged->parts,
        .node_count = node_count,
        .missing_count = node_count - count,
        .reuse_is_measured = true,
    };
    for (size_t i = 0; i < count; i++) {
        add_node(merged, ranked[i]);
        if (i > 0)
            add_cpu_use(merged, ranked[i]);
    }
    keep_parts(merged, ranked, count);
    start_with_first(merged, ranked, count);
}

struct hr_run *hr_run_merge(const struct hr_run *nodes, size_t count, size_t node_count) {
    const struct hr_run **ranked = count ? calloc(count, sizeof(struct hr_run *)) : NULL;
    struct merged_run *merged = ranked ? calloc(1, sizeof *merged) : NULL;
    if (merged) {
        for (size_t i = 0; i < count; i++)
            ranked[i] = &nodes[i];
        qsort(ranked, count, sizeof(struct hr_run *), fullest_first);
        merge_ranked(merged, ranked, count, node_count > count ? node_count : count);
    }
    free(ranked);
    return merged ? &merged->run : NULL;
}
