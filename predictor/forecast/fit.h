/* A weighted linear fit with a prior on each slope. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define FIT_TERMS 7

struct observation {
    double terms[FIT_TERMS];
    double value, weight;
};

struct slope {
    double mean, spread;
};

struct fit {
    double level; /* where every term is 0 */
    struct slope slopes[FIT_TERMS];
    double noise; /* the typical distance of an observation from the fit */
    bool resists_outliers;
    double count; /* how many equally weighted observations would say as much */
};

/* `fit` comes with the prior slopes and noise, and keeps them where the observations say nothing. */
void hr_fit_solve(struct fit *fit, struct observation *observations, size_t count);
