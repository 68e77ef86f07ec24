/* A distribution made of weighted guesses, each a heavy-tailed bump on a logarithmic scale. A run keeps the
 * forecasts that were made of it, so a job's neighbours show how often such forecasts hold. That record
 * calibrates the whole distribution. */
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

#define MIXTURE_MAX_GUESSES 96
#define MIXTURE_MAX_ADDED 3 /* one for the job being like no run, and two from its output */

struct guess {
    double centre, width, weight;
    /* Only for a lower bound, whose centre is the bound: the share of its weight with which it competes with
     * the guesses above it, and where it would then put the outcome. */
    double own_share, excess, excess_width;
};

struct mixture {
    struct guess guesses[MIXTURE_MAX_GUESSES + MIXTURE_MAX_ADDED];
    size_t count;
    double floor; /* what the outcome is already known to exceed, or -INFINITY */
    struct calibration calibration;
};

/* The chance that an outcome lies above a value, going by one guess. */
double hr_guess_tail(double centre, double width, double value);

/* Passes the weight of each lower bound on to the guesses above it, as Kaplan and Meier's estimator does. */
void hr_mixture_resolve_bounds(struct mixture *mixture);

/* Both need a guess with some weight. */
double hr_mixture_chance_above(const struct mixture *mixture, double value);
double hr_mixture_quantile(const struct mixture *mixture, double share);

/* A weighted quantile of the centres, with no regard to the widths. Sorts the guesses. */
double hr_guesses_quantile(struct guess *guesses, size_t count, double share);
