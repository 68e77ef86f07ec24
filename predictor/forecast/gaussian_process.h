/* Gaussian process regression with automatic relevance determination, on a few dozen rows.
 *
 * The covariance has two parts. A linear one gives each number a power and each category a factor. A Matern
 * 3/2 one bends that, for steps and interactions. How much each column counts in each part is learnt by
 * maximising the marginal likelihood, so columns that explain nothing fade. */
#pragma once

#include "forecast/design.h"
#include "forecast/matrix.h"

#define GP_MAX_ROWS MATRIX_MAX_SIZE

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
    struct matrix inverse; /* of the covariance of the rows */
    double weights[GP_MAX_ROWS];
    const struct design_row *job;
    double covariances[GP_MAX_ROWS]; /* of the job's row with each row of the fit */
};

/* How much higher a value is at one row than at another. */
struct difference {
    double mean, variance;
};

void hr_gp_init(struct gaussian_process *gp, const struct design *design);

/* Takes `rounds` steps toward better variances, from those that it has. */
void hr_gp_fit(struct gaussian_process *gp, int rounds);

/* Sets the row that hr_gp_difference compares others with. */
void hr_gp_aim(struct gaussian_process *gp, const struct design_row *job);

/* About the variance that a design_gap of 1 in a column makes between two rows, before any value is seen. */
double hr_gp_relevance(const struct gaussian_process *gp, size_t column);

struct difference hr_gp_difference(const struct gaussian_process *gp, const struct design_row *other);
