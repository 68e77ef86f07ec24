#include "model/curve.h"
#include "model/tuning.h"
#include <string.h>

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
