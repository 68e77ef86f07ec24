#include "curve.h"
#include "numbers.h"
#include <string.h>

/* Merging many at once shares the cost of finding them. The latest samples are spared for the trend. */
enum { MERGED_AT_ONCE = 16, SPARED = 12 };

/* Differences in need matter in proportion to the need, but not below this. */
static const double NEED_NOISE_BYTES = 4 * MEBIBYTE;

/* What is lost if sample `i` is merged into the next: the area by which the curve moves, read as steps and
 * read as a line. Time counts both by ratio, for the start, and by share of the whole, for the end. */
static double merge_cost(const struct recording *recording, size_t i) {
    const struct hr_sample *before = &recording->samples[i - 1], *at = before + 1, *after = before + 2;
    double whole_sec = recording->samples[recording->count - 1].t_sec;
    double left = at->t_sec - before->t_sec, right = after->t_sec - at->t_sec;
    if (left <= 0 || right <= 0)
        return 0;
    double rise_in = contrast(at->need_bytes + NEED_NOISE_BYTES, before->need_bytes + NEED_NOISE_BYTES);
    double rise_out = contrast(after->need_bytes + NEED_NOISE_BYTES, at->need_bytes + NEED_NOISE_BYTES);
    double area = (rise_out > 0 ? rise_out * left : -rise_out * right) + 1e-3 * lesser(left, right);
    area += fabs(greater(rise_in, 0) * right - greater(rise_out, 0) * left) / 2;
    if (!isnan(at->cpu_cores + after->cpu_cores))
        area += 0.1 * fabs(contrast(at->cpu_cores + 0.2, after->cpu_cores + 0.2)) * lesser(left, right);
    return area * (1 / after->t_sec + 4 / whole_sec);
}

static void merge_into_next(struct recording *recording, size_t i) {
    struct hr_sample *at = &recording->samples[i], *after = at + 1;
    double left = at->t_sec - at[-1].t_sec, right = after->t_sec - at->t_sec;
    if (at->need_bytes > after->need_bytes)
        after->need_bytes = at->need_bytes;
    if (isnan(after->cpu_cores))
        after->cpu_cores = at->cpu_cores;
    else if (!isnan(at->cpu_cores) && left > 0)
        after->cpu_cores = (at->cpu_cores * left + after->cpu_cores * right) / (left + right);
    memmove(at, after, (--recording->count - i) * sizeof *at);
}

static void recording_thin(struct recording *recording) {
    double costs[CURVE_MAX_POINTS];
    size_t end = recording->count - SPARED;
    for (size_t i = 1; i < end; i++)
        costs[i] = merge_cost(recording, i);
    for (int merged = 0; merged < MERGED_AT_ONCE; merged++) {
        size_t least = 1;
        for (size_t i = 2; i < end; i++)
            if (costs[i] < costs[least])
                least = i;
        merge_into_next(recording, least);
        memmove(&costs[least], &costs[least + 1], (--end - least) * sizeof *costs);
        for (size_t i = least > 1 ? least - 1 : 1; i <= least + 1 && i < end; i++)
            costs[i] = merge_cost(recording, i);
    }
}

bool hr_recording_add(struct recording *recording, const struct hr_sample *sample) {
    bool full = recording->count == CURVE_MAX_POINTS;
    if (full)
        recording_thin(recording);
    struct hr_sample *added = &recording->samples[recording->count];
    *added = *sample;
    added->t_sec =
        greater(isfinite(sample->t_sec) ? sample->t_sec : 0, recording->count ? added[-1].t_sec : 0);
    if (!isfinite(added->cpu_cores) || added->cpu_cores < 0)
        added->cpu_cores = NAN;
    recording->count++;
    return full;
}

void hr_curve_append(struct curve *curve, const struct hr_sample *sample) {
    struct point last = curve->count ? curve->points[curve->count - 1] : (struct point){0};
    double cores = last.t_sec > 0 ? last.cpu_sec / last.t_sec : 0;
    if (!isnan(sample->cpu_cores)) {
        cores = sample->cpu_cores;
        curve->has_cpu = true;
    }
    curve->points[curve->count++] = (struct point){
        .t_sec = sample->t_sec,
        .need_bytes = sample->need_bytes,
        .high_bytes = greater(last.high_bytes, sample->need_bytes),
        .cpu_sec = last.cpu_sec + cores * greater(sample->t_sec - last.t_sec, 0),
        .read_bytes = greater(last.read_bytes, sample->read_bytes),
    };
}

/* The point whose stretch holds a moment, or the last. */
static const struct point *point_over(const struct curve *curve, float t_sec) {
    const struct point *first = curve->points;
    for (size_t count = curve->count; count > 1; count -= count / 2)
        first += first[count / 2 - 1].t_sec < t_sec ? count / 2 : 0;
    return first;
}

struct point hr_curve_at(const struct curve *curve, double t_sec) {
    const struct point *after = point_over(curve, t_sec);
    struct point at = *after;
    if (after->t_sec <= t_sec)
        return at;
    struct point before = after > curve->points ? after[-1] : (struct point){.high_bytes = at.high_bytes};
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
    for (const struct point *at = point_over(curve, from_sec), *last = point_over(curve, to_sec); at <= last;
         at++)
        highest = greater(highest, at->need_bytes);
    return highest;
}

double hr_curve_sharpest_rise(const struct curve *curve, double from_sec, double to_sec,
                              double reaction_sec) {
    double sharpest = 0;
    const struct point *at = point_over(curve, from_sec), *last = point_over(curve, to_sec);
    for (at += at == curve->points; at <= last; at++) {
        if (at->high_bytes <= at[-1].high_bytes || at->t_sec < from_sec)
            continue;
        double before = hr_curve_at(curve, greater(at->t_sec - reaction_sec, 0)).high_bytes;
        sharpest = greater(sharpest, at->high_bytes - before);
    }
    return sharpest;
}

static double field_of(const struct point *point, size_t offset) {
    float value;
    memcpy(&value, (const char *)point + offset, sizeof value);
    return value;
}

/* When a field that never falls first passed a level. */
static double time_of(const struct curve *curve, size_t offset, double level) {
    const struct point *at = curve->points;
    for (size_t count = curve->count; count > 1; count -= count / 2)
        at += field_of(&at[count / 2 - 1], offset) <= level ? count / 2 : 0;
    if (field_of(at, offset) <= level)
        return -1;
    struct point before = at > curve->points ? at[-1] : (struct point){0};
    double share = (level - field_of(&before, offset)) / (field_of(at, offset) - field_of(&before, offset));
    return before.t_sec + share * (at->t_sec - before.t_sec);
}

double hr_curve_time_of_need(const struct curve *curve, double bytes) {
    return time_of(curve, offsetof(struct point, high_bytes), bytes);
}

double hr_curve_time_of_read(const struct curve *curve, double bytes) {
    return time_of(curve, offsetof(struct point, read_bytes), bytes);
}
