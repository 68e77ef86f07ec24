#include "trend.h"
#include "model/numbers.h"

enum { PARTS = 4, LEAST_SAMPLES = 8 };

/* Growth that is over sooner than this is a program starting up. */
static const double SHORTEST_SPAN_SEC = 1.2;
/* Growth is steady when no part of a span grew by less than this share of the mean. */
static const double STEADY_SHARE = 0.6;
static const double LEAST_GROWTH_SHARE = 0.02;
/* Its span is then discounted by these powers of its evenness and of its latest pace. */
static const double EVENNESS_POWER = 3;
static const double SLOWING_POWER = 2;
static const double CHANCE_SAMPLES = 8;

static struct trend trend_over(const struct curve *curve, const struct point *now, double span_sec) {
    double later = now->high_bytes, least = INFINITY, latest = 0;
    for (int part = 1; part <= PARTS; part++) {
        double earlier = hr_curve_at(curve, now->t_sec - span_sec * part / PARTS).high_bytes;
        latest = part == 1 ? later - earlier : latest;
        least = lesser(least, later - earlier);
        later = earlier;
    }
    double growth = now->high_bytes - later, mean = growth / PARTS;
    if (least < STEADY_SHARE * mean || growth < greater(LEAST_GROWTH_SHARE * later, MEBIBYTE))
        return (struct trend){0};
    double steadiness = pow(least / mean, EVENNESS_POWER) * pow(lesser(latest / mean, 1), SLOWING_POWER);
    /* A few samples fall on a line by chance more easily than many. */
    steadiness *= curve->count / (curve->count + CHANCE_SAMPLES);
    return (struct trend){growth / span_sec, span_sec * steadiness};
}

struct trend hr_trend_of(const struct curve *curve) {
    if (curve->count <= LEAST_SAMPLES)
        return (struct trend){0};
    const struct point *now = &curve->points[curve->count - 1];
    /* With too few samples to a part, a single jump would be read as a line. */
    double shortest_sec = greater(SHORTEST_SPAN_SEC, now->t_sec - now[-LEAST_SAMPLES].t_sec);
    struct trend trend = {0};
    double span_sec = 0.8 * now->t_sec;
    while (span_sec >= shortest_sec && trend.span_sec == 0) {
        trend = trend_over(curve, now, span_sec);
        span_sec *= 0.6;
    }
    return trend;
}
