#include "forecast/mixture.h"

#include "model/tuning.h"
#include <string.h>

/* A lower bound judges only the p90s that it had already passed. */
static float p90_miss(double p90, double use, bool is_bound) {
    bool is_passed = use > (1 + LEAST_WIDTH) * p90;
    return p90 > 0 && (is_passed || !is_bound) ? (float)is_passed : NAN;
}

/* A job that repeats itself exactly is neither above its median nor below it. */
static float p50_miss(double p50, double use, bool is_bound) {
    return p50 > 0 && !is_bound && fabs(contrast(use, p50)) > LEAST_WIDTH ? (float)(use > p50) : NAN;
}

struct misses hr_misses_of(const struct hr_run *run, enum hr_resource resource, double use, bool is_bound) {
    struct misses misses = {{NAN, NAN, NAN}};
    float missed = 0, judged = 0;
    for (size_t i = 0; i < run->outlook_count && resource <= HR_TIME && use > 0; i++) {
        const struct hr_outlook *said = &run->outlooks[i];
        bool is_time = resource == HR_TIME;
        float miss = p90_miss(is_time ? said->runtime_p90_sec : said->peak_p90_bytes, use, is_bound);
        if (i == 0) {
            misses.of[FIRST_P50] =
                p50_miss(is_time ? said->runtime_p50_sec : said->peak_p50_bytes, use, is_bound);
            misses.of[FIRST_P90] = miss;
        } else if (!isnan(miss)) {
            missed += miss;
            misses.of[LATER_P90] = missed / ++judged;
        }
    }
    return misses;
}

void hr_tally_add(struct miss_tally *tally, const struct misses *misses) {
    for (enum judged which = 0; which < JUDGED_COUNT; which++) {
        if (!isnan(misses->of[which]) && tally->judged[which] < REMEMBERED_RUNS) {
            tally->missed[which] += misses->of[which];
            tally->judged[which]++;
        }
    }
}

/* How far the share of misses is above the expected one. A few runs move it little. */
static double excess_misses(const struct miss_tally *tally, enum judged which, double expected) {
    return (tally->missed[which] - expected * tally->judged[which]) /
           (tally->judged[which] + CALIBRATION_PRIOR_RUNS);
}

/* The line goes through a corrected p50 and a corrected p90. Both corrections are bounded, which keeps its
 * slope positive however bad the record is. */
struct calibration hr_calibration_of(const struct miss_tally *tally, bool has_started) {
    double p90_excess = excess_misses(tally, has_started ? LATER_P90 : FIRST_P90, P90_MISS);
    double shift = has_started ? 0 : clamp(MEDIAN_GAIN * excess_misses(tally, FIRST_P50, 0.5), -1, 1);
    double slope = 1 / (1 + P90_GAIN * lesser(p90_excess, 0.5 - P90_MISS));
    return (struct calibration){slope + shift / log(1 / P90_MISS - 1), shift};
}

static double log_odds(double chance) {
    return -log(1 / clamp(chance, 1e-12, 1 - 1e-12) - 1);
}

/* From a raw chance of passing an amount to the calibrated one, and back. */
static double calibrated(struct calibration calibration, double chance) {
    return 1 / (1 + exp(-calibration.slope * log_odds(chance) - calibration.shift));
}

static double uncalibrated(struct calibration calibration, double chance) {
    return 1 / (1 + exp((calibration.shift - log_odds(chance)) / calibration.slope));
}

/* Student's t with two degrees of freedom: jobs stray far more often than a normal curve allows. */
double hr_guess_tail(double centre, double width, double value) {
    double distance = value - centre;
    return 0.5 - 0.5 * distance / sqrt(2 * width * width + distance * distance);
}

/* A merge sort, which keeps equals in their order. */
static void guesses_sort(struct guess *guesses, size_t count) {
    struct guess lower[MIXTURE_MAX_GUESSES / 2 + MIXTURE_MAX_ADDED];
    size_t half = count / 2;
    if (half == 0)
        return;
    guesses_sort(guesses, half);
    guesses_sort(guesses + half, count - half);
    memcpy(lower, guesses, half * sizeof *lower);
    for (size_t left = 0, right = half, at = 0; left < half; at++)
        guesses[at] =
            right < count && guesses[right].centre < lower[left].centre ? guesses[right++] : lower[left++];
}

double hr_guesses_quantile(struct guess *guesses, size_t count, double share) {
    guesses_sort(guesses, count);
    double left = 0;
    for (size_t i = 0; i < count; i++)
        left += share * guesses[i].weight;
    size_t at = 0;
    while (at + 1 < count && (left -= guesses[at].weight) > 0)
        at++;
    return guesses[at].centre;
}

void hr_mixture_resolve_bounds(struct mixture *mixture) {
    guesses_sort(mixture->guesses, mixture->count);
    double above[MIXTURE_MAX_GUESSES + 1], sum = 0, gain = 1;
    for (size_t i = mixture->count; i-- > 0;) {
        above[i] = sum;
        sum += mixture->guesses[i].weight;
    }
    for (size_t i = 0; i < mixture->count; i++) {
        struct guess *guess = &mixture->guesses[i];
        if (guess->own_share > 0 && guess->weight > 0) {
            double own = guess->own_share * guess->weight;
            gain *= (above[i] + guess->weight) / (above[i] + own);
            *guess = (struct guess){guess->centre + guess->excess,
                                    combined(guess->width, guess->excess_width), own};
        }
        guess->weight *= gain;
    }
}

static double weight_above(const struct mixture *mixture, double value, double *density) {
    double weight = 0, slope = 0;
    for (size_t i = 0; i < mixture->count; i++) {
        const struct guess *guess = &mixture->guesses[i];
        double distance = value - guess->centre, breadth = 2 * square(guess->width);
        double inverse = 1 / sqrt(breadth + square(distance));
        weight += guess->weight * (0.5 - 0.5 * distance * inverse);
        slope += guess->weight * 0.5 * breadth * inverse * square(inverse);
    }
    *density = slope;
    return weight;
}

/* Logarithms of real quantities lie well within this. */
static const double FARTHEST = 60;

static double weight_possible(const struct mixture *mixture) {
    double density, weight = 0;
    if (mixture->floor > -FARTHEST)
        return weight_above(mixture, mixture->floor, &density);
    for (size_t i = 0; i < mixture->count; i++)
        weight += mixture->guesses[i].weight;
    return weight;
}

double hr_mixture_chance_above(const struct mixture *mixture, double value) {
    double density;
    return calibrated(mixture->calibration,
                      weight_above(mixture, value, &density) / weight_possible(mixture));
}

static double first_estimate(const struct mixture *mixture, double wanted) {
    size_t at = mixture->count - 1;
    while (at > 0 && (wanted -= mixture->guesses[at].weight) > 0)
        at--;
    return mixture->guesses[at].centre;
}

/* Newton's method, kept within a bracket that shrinks at every step. */
double hr_mixture_quantile(const struct mixture *mixture, double share) {
    double wanted = uncalibrated(mixture->calibration, 1 - share) * weight_possible(mixture), reach = 1;
    double low = greater(mixture->floor, -FARTHEST), high = FARTHEST;
    double value = clamp(first_estimate(mixture, wanted), low, high);
    for (int round = 0; round < 60; round++) {
        double density, excess = weight_above(mixture, value, &density) - wanted;
        *(excess > 0 ? &low : &high) = value;
        double step = clamp(excess / density, -reach, reach);
        if (fabs(step) < 1e-4 || high - low < 1e-4)
            return clamp(value + step, low, high);
        reach *= 1 + (fabs(step) == reach);
        value = value + step > low && value + step < high ? value + step : (low + high) / 2;
    }
    return value;
}
