#include "model/curve.h"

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

void hr_curve_append(struct curve *curve, const struct hr_sample *sample) {
    struct curve_point last = curve->count ? curve->points[curve->count - 1] : (struct curve_point){0};
    double cores = last.t_sec > 0 ? last.cpu_sec / last.t_sec : 0;
    if (!isnan(sample->cpu_cores)) {
        cores = sample->cpu_cores;
        curve->has_cpu = true;
    }
    curve->points[curve->count++] = (struct curve_point){
        .t_sec = sample->t_sec,
        .need_bytes = sample->need_bytes,
        .high_bytes = greater(last.high_bytes, sample->need_bytes),
        .cpu_sec = last.cpu_sec + cores * greater(sample->t_sec - last.t_sec, 0),
        .read_bytes = greater(last.read_bytes, sample->read_bytes),
    };
}

/* The point whose stretch holds a moment, or the last. */
static const struct curve_point *point_over(const struct curve *curve, float t_sec) {
    const struct curve_point *first = curve->points;
    for (size_t count = curve->count; count > 1; count -= count / 2)
        first += first[count / 2 - 1].t_sec < t_sec ? count / 2 : 0;
    return first;
}

struct curve_point hr_curve_at(const struct curve *curve, double t_sec) {
    const struct curve_point *after = point_over(curve, t_sec);
    struct curve_point at = *after;
    if (after->t_sec <= t_sec)
        return at;
    struct curve_point before =
        after > curve->points ? after[-1] : (struct curve_point){.high_bytes = at.high_bytes};
    float short_by = (after->t_sec - t_sec) / greater(after->t_sec - before.t_sec, 1e-9);
    at.t_sec = t_sec;
    at.high_bytes -= short_by * (after->high_bytes - before.high_bytes);
    at.need_bytes = lesser(at.need_bytes, at.high_bytes);
    at.cpu_sec -= short_by * (after->cpu_sec - before.cpu_sec);
    at.read_bytes -= short_by * (after->read_bytes - before.read_bytes);
    return at;
}

double hr_curve_highest(const struct curve *curve, double from_sec, double to_sec) {
    double highest = 0;
    for (const struct curve_point *at = point_over(curve, from_sec), *last = point_over(curve, to_sec);
         at <= last; at++)
        highest = greater(highest, at->need_bytes);
    return highest;
}

double hr_curve_sharpest_rise(const struct curve *curve, double from_sec, double to_sec,
                              double reaction_sec) {
    double sharpest = 0;
    const struct curve_point *at = point_over(curve, from_sec), *last = point_over(curve, to_sec);
    for (at += at == curve->points; at <= last; at++) {
        if (at->high_bytes <= at[-1].high_bytes || at->t_sec < from_sec)
            continue;
        double before = hr_curve_at(curve, greater(at->t_sec - reaction_sec, 0)).high_bytes;
        sharpest = greater(sharpest, at->high_bytes - before);
    }
    return sharpest;
}

static double field_of(const struct curve_point *point, size_t offset) {
    float value;
    memcpy(&value, (const char *)point + offset, sizeof value);
    return value;
}

/* When a field that never falls first passed a level. */
static double time_of(const struct curve *curve, size_t offset, double level) {
    const struct curve_point *at = curve->points;
    for (size_t count = curve->count; count > 1; count -= count / 2)
        at += field_of(&at[count / 2 - 1], offset) <= level ? count / 2 : 0;
    if (field_of(at, offset) <= level)
        return -1;
    struct curve_point before = at > curve->points ? at[-1] : (struct curve_point){0};
    double share = (level - field_of(&before, offset)) / (field_of(at, offset) - field_of(&before, offset));
    return before.t_sec + share * (at->t_sec - before.t_sec);
}

double hr_curve_time_of_need(const struct curve *curve, double bytes) {
    return time_of(curve, offsetof(struct curve_point, high_bytes), bytes);
}

double hr_curve_time_of_read(const struct curve *curve, double bytes) {
    return time_of(curve, offsetof(struct curve_point, read_bytes), bytes);
}

static struct trend trend_over(const struct curve *curve, const struct curve_point *now, double span_sec) {
    double later = now->high_bytes, least = INFINITY;
    for (int part = 1; part <= CURVE_PARTS; part++) {
        double earlier = hr_curve_at(curve, now->t_sec - span_sec * part / CURVE_PARTS).high_bytes;
        least = lesser(least, later - earlier);
        later = earlier;
    }
    double growth = now->high_bytes - later, mean = growth / CURVE_PARTS;
    if (least < STEADY_SHARE * mean || growth < greater(LEAST_WIDTH * later, MEBIBYTE))
        return (struct trend){0};
    /* A few samples fall on a line by chance more easily than many. */
    double steadiness = square(least / mean) * curve->count / (curve->count + TREND_SAMPLES);
    return (struct trend){growth / span_sec, span_sec * steadiness};
}

struct trend hr_trend_of(const struct curve *curve) {
    if (curve->count <= TREND_SAMPLES)
        return (struct trend){0};
    const struct curve_point *now = &curve->points[curve->count - 1];
    /* With too few samples to a part, a single jump would be read as a line. */
    double shortest_sec = greater(START_UP_SEC + SETTLING_SEC, now->t_sec - now[-TREND_SAMPLES].t_sec);
    struct trend trend = {0};
    double span_sec = 0.8 * now->t_sec;
    while (span_sec >= shortest_sec && trend.span_sec == 0) {
        trend = trend_over(curve, now, span_sec);
        span_sec *= 0.6;
    }
    return trend;
}

double hr_curve_late_growth(const struct curve *curve) {
    if (curve->count <= 1)
        return 1;
    const struct curve_point *last = &curve->points[curve->count - 1];
    return 1 - hr_curve_at(curve, last->t_sec / 2).high_bytes / greater(last->high_bytes, 1);
}
