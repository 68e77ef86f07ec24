/* A run keeps the forecasts that were made of it, so its neighbours show how often such forecasts hold. That
 * record corrects the whole of the next distribution. */
#pragma once

#include <headroom/run.h>

/* The share of outcomes that should pass a p90. */
#define P90_MISS 0.1

/* The forecasts that are judged: two from before the start, and the p90s from while the job ran. */
enum judged { FIRST_P50, FIRST_P90, LATER_P90, JUDGED_COUNT };

/* The share of each that was passed, for one resource. A run has NAN for those that it cannot judge. */
struct misses {
    float of[JUDGED_COUNT];
};

/* Platt scaling: the log odds of passing any amount are multiplied by `slope` and then moved by `shift`. */
struct calibration {
    double slope, shift;
};

/* A run that did not complete shows only that the job needed at least `use`. */
struct misses hr_misses_of(const struct hr_run *run, enum hr_resource resource, double use, bool is_bound);

/* Starts as {0}, and is given the latest runs first. */
struct miss_tally {
    float missed[JUDGED_COUNT], judged[JUDGED_COUNT];
};

void hr_tally_add(struct miss_tally *tally, const struct misses *misses);
struct calibration hr_calibration_of(const struct miss_tally *tally, bool has_started);

/* From a raw chance of passing an amount to the calibrated one, and back. */
double hr_calibrated(struct calibration calibration, double chance);
double hr_uncalibrated(struct calibration calibration, double chance);
