/* Gaussian process regression with automatic relevance determination, on a few dozen rows.
 *
 * The covariance has two parts. A linear one gives each number a power and each category a factor. A Matern
 * 3/2 one bends that, for steps and interactions. How much each column counts in each part is learnt by
 * maximising the marginal likelihood, so columns that explain nothing fade. */
#pragma once

#include "forecast/design.h"

#define GP_MAX_ROWS 48

/* Variances. The first two are for each column. */
struct gp_variances {
    double bend[DESIGN_MAX_COLUMNS], linear[DESIGN_MAX_COLUMNS];
    double signal, noise;
};

struct gaussian_process {
    const struct design *design;
    struct gp_variances prior, variances;
    /* The caller sets these three before each fit. */
    size_t count;
    const struct design_row *rows[GP_MAX_ROWS];
    double values[GP_MAX_ROWS];
    double inverse[GP_MAX_ROWS][GP_MAX_ROWS], weights[GP_MAX_ROWS];
};

/* How much higher a value is at one row than at another. */
struct difference {
    double mean, variance;
};

void hr_gp_init(struct gaussian_process *gp, const struct design *design);

/* Takes `rounds` steps toward better variances, from those that it has. */
void hr_gp_fit(struct gaussian_process *gp, int rounds);

/* About the variance of the difference between two rows, before any value is seen. */
double hr_gp_distance(const struct gaussian_process *gp, const struct design_row *a,
                      const struct design_row *b);

struct difference hr_gp_difference(const struct gaussian_process *gp, const struct design_row *a,
                                   const struct design_row *b);
