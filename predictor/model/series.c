#include "model/series.h"
#include "model/tuning.h"
#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* How to thin one type of item. Both functions may look at the items on either side. */
struct thinner {
    size_t size;
    double (*cost)(const void *item, const void *last); /* of merging it into the next */
    void (*merge)(void *item);                          /* NULL to drop it */
};

/* Merges the cheapest item until `most` are left. The first and the last `spared` stay. */
static inline size_t thin(const struct thinner *thinner, void *array, size_t count, size_t most,
                          size_t spared) {
    double costs[HR_MAX_THINNED];
    char *items = array;
    size_t size = thinner->size, end = count > spared ? count - spared : 0;
    for (size_t i = 1; count > most && i < end; i++)
        costs[i] = thinner->cost(items + i * size, items + (count - 1) * size);
    while (count > most && end > 1) {
        size_t least = 1;
        for (size_t i = 2; i < end; i++)
            if (costs[i] < costs[least])
                least = i;
        if (thinner->merge)
            thinner->merge(items + least * size);
        memmove(items + least * size, items + (least + 1) * size, (--count - least) * size);
        memmove(&costs[least], &costs[least + 1], (--end - least) * sizeof *costs);
        for (size_t i = least > 1 ? least - 1 : 1; i <= least + 1 && i < end; i++)
            costs[i] = thinner->cost(items + i * size, items + (count - 1) * size);
    }
    return count;
}

/* The area by which a curve moves when the middle one of three points goes, read as steps and as a line. */
static double lost_area(double before, double at, double after, double left_sec, double right_sec) {
    double rise_in = contrast(at, before), rise_out = contrast(after, at);
    double area =
        (rise_out > 0 ? rise_out * left_sec : -rise_out * right_sec) + 1e-3 * lesser(left_sec, right_sec);
    return area + fabs(greater(rise_in, 0) * right_sec - greater(rise_out, 0) * left_sec) / 2;
}

/* Time counts both by ratio, which favours the start, and by share of the whole, which protects the end. */
static double weight_of_time(double t_sec, double whole_sec) {
    return 1 / t_sec + 4 / whole_sec;
}

static double sample_cost(const void *item, const void *last) {
    const struct hr_sample *at = item, *before = at - 1, *after = at + 1, *end = last;
    double left = at->t_sec - before->t_sec, right = after->t_sec - at->t_sec;
    if (left <= 0 || right <= 0)
        return 0;
    double area = lost_area(before->need_bytes + NOISE_BYTES, at->need_bytes + NOISE_BYTES,
                            after->need_bytes + NOISE_BYTES, left, right);
    if (!isnan(at->cpu_cores + after->cpu_cores))
        area += 0.1 * fabs(contrast(at->cpu_cores + 0.2, after->cpu_cores + 0.2)) * lesser(left, right);
    return area * weight_of_time(after->t_sec, end->t_sec);
}

static void merge_over(struct hr_sample *at, double left_sec) {
    struct hr_sample *after = at + 1;
    double right_sec = after->t_sec - at->t_sec;
    if (at->need_bytes > after->need_bytes)
        after->need_bytes = at->need_bytes;
    if (isnan(after->cpu_cores))
        after->cpu_cores = at->cpu_cores;
    else if (!isnan(at->cpu_cores) && left_sec > 0)
        after->cpu_cores = (at->cpu_cores * left_sec + after->cpu_cores * right_sec) / (left_sec + right_sec);
}

static void sample_merge(void *item) {
    struct hr_sample *at = item;
    merge_over(at, at->t_sec - at[-1].t_sec);
}

static const struct thinner sample_thinner = {sizeof(struct hr_sample), sample_cost, sample_merge};

/* Returns the new count. */
static size_t add_sample(struct hr_sample *samples, size_t count, const struct hr_sample *sample) {
    struct hr_sample *added = &samples[count];
    *added = *sample;
    added->t_sec = greater(isfinite(sample->t_sec) ? sample->t_sec : 0, count ? added[-1].t_sec : 0);
    if (!isfinite(added->cpu_cores) || added->cpu_cores < 0)
        added->cpu_cores = NAN;
    return count + 1;
}

bool hr_recording_add(struct recording *recording, const struct hr_sample *sample) {
    size_t count = recording->count;
    bool full = count == HR_MAX_SAMPLES;
    if (full)
        count = thin(&sample_thinner, recording->samples, count, count - THINNED_AT_ONCE, THINNED_AT_ONCE);
    recording->count = add_sample(recording->samples, count, sample);
    return full;
}

size_t hr_curve_thin(const struct hr_sample *curve, size_t count, struct hr_sample *thinned, size_t most) {
    struct hr_sample samples[HR_MAX_THINNED];
    size_t kept = 0;
    if (count == 0 || most == 0)
        return 0;
    for (size_t i = 0; i < count; i++) {
        if (kept == HR_MAX_THINNED)
            kept = thin(&sample_thinner, samples, kept, kept - THINNED_AT_ONCE, 1);
        kept = add_sample(samples, kept, &curve[i]);
    }
    kept = thin(&sample_thinner, samples, kept, most, 1);
    /* Thinning never takes the first sample, so a curve of one needs a further merge. */
    bool drops_first = kept > most;
    if (drops_first)
        merge_over(samples, samples[0].t_sec);
    memcpy(thinned, samples + drops_first, (kept - drops_first) * sizeof *thinned);
    return kept - drops_first;
}

static double point_cost(const void *item, const void *last) {
    const struct hr_point *at = item, *end = last;
    double left = at->t_sec - at[-1].t_sec, right = at[1].t_sec - at->t_sec;
    double noise = 0.01 * (at[-1].value + at->value + at[1].value) + 1e-9;
    if (left <= 0 || right <= 0)
        return 0;
    return lost_area(at[-1].value + noise, at->value + noise, at[1].value + noise, left, right) *
           weight_of_time(at[1].t_sec, end->t_sec);
}

static void point_merge(void *item) {
    struct hr_point *at = item;
    at[1].value = greater(at->value, at[1].value);
}

static const struct thinner point_thinner = {sizeof(struct hr_point), point_cost, point_merge};

size_t hr_points_thin(struct hr_point *points, size_t count, size_t most) {
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (kept == HR_MAX_THINNED)
            kept = thin(&point_thinner, points, kept, kept - THINNED_AT_ONCE, 1);
        points[kept++] = points[i];
    }
    return thin(&point_thinner, points, kept, most, 1);
}

static int add_empty_series(struct series_set *set, enum hr_resource resource, uint32_t device) {
    if (set->count == HR_MAX_SERIES)
        return -ENOSPC;
    struct hr_series *all = realloc(set->all, (set->count + 1) * sizeof *all);
    if (!all)
        return -ENOMEM;
    set->all = all;
    all[set->count] = (struct hr_series){resource, device, malloc(HR_MAX_POINTS * sizeof(struct hr_point))};
    if (!all[set->count].points)
        return -ENOMEM;
    set->count++;
    return 0;
}

int hr_series_add(struct series_set *set, enum hr_resource resource, uint32_t device, struct hr_point point) {
    size_t at = 0;
    while (at < set->count && (set->all[at].resource != resource || set->all[at].device != device))
        at++;
    int result = at < set->count ? 0 : add_empty_series(set, resource, device);
    if (result < 0)
        return result;
    struct hr_series *series = &set->all[at];
    struct hr_point *points = (struct hr_point *)series->points;
    if (series->count == HR_MAX_POINTS)
        series->count =
            thin(&point_thinner, points, HR_MAX_POINTS, HR_MAX_POINTS - THINNED_AT_ONCE, THINNED_AT_ONCE);
    points[series->count++] = point;
    return 0;
}

void hr_series_clear(struct series_set *set) {
    for (size_t i = 0; i < set->count; i++)
        free((void *)set->all[i].points);
    free(set->all);
    *set = (struct series_set){0};
}

static double outlook_cost(const void *item, const void *last) {
    const struct hr_outlook *at = item;
    (void)last;
    return at[1].t_sec - at[-1].t_sec;
}

size_t hr_outlooks_thin(struct hr_outlook *outlooks, size_t count, size_t most) {
    return thin(&(struct thinner){sizeof *outlooks, outlook_cost}, outlooks, count, most, 1);
}
