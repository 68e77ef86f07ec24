/* A distribution made of weighted guesses, each a heavy-tailed bump on a logarithmic scale. */
#pragma once

#include "forecast/calibration.h"
#include <stdbool.h>
#include <stddef.h>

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

/* The `wanted`th greatest of some weights, which it reorders; 0 if there are no more than that. */
double hr_weights_cutoff(double *weights, size_t count, size_t wanted);
