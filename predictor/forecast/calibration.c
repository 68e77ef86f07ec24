#include "forecast/calibration.h"
#include "model/tuning.h"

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

double hr_calibrated(struct calibration calibration, double chance) {
    return 1 / (1 + exp(-calibration.slope * log_odds(chance) - calibration.shift));
}

double hr_uncalibrated(struct calibration calibration, double chance) {
    return 1 / (1 + exp((calibration.shift - log_odds(chance)) / calibration.slope));
}
