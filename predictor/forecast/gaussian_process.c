#include "forecast/gaussian_process.h"

#include "model/tuning.h"
#include <string.h>

enum { VARIANCE_COUNT = sizeof(struct gp_variances) / sizeof(double) };

/* The level is unknown, which a large constant in the covariance says. */
static const double LEVEL_VARIANCE = 25;
static const double JITTER = 1e-5;

/* What one column adds to the squared distance, and to the linear part. */
static inline void column_terms(const struct design_column *column, double a, double b, double *gap,
                                double *product) {
    *gap = column->is_category ? a != b : square((a - b) / column->spread);
    *product = column->is_category ? a == b : (a - column->mean) * (b - column->mean);
}

struct covariance {
    double value;
    double decay; /* e to the minus distance */
    double distance;
};

static struct covariance covariance_of(const struct gaussian_process *gp, const struct design_row *a,
                                       const struct design_row *b) {
    double squares = 0, linear = 0, gap, product;
    for (size_t k = 0; k < gp->design->column_count; k++) {
        column_terms(&gp->design->columns[k], a->x[k], b->x[k], &gap, &product);
        squares += gp->variances.bend[k] * gap;
        linear += gp->variances.linear[k] * product;
    }
    double distance = sqrt(squares), decay = exp(-distance);
    return (struct covariance){LEVEL_VARIANCE + linear + gp->variances.signal * (1 + distance) * decay, decay,
                               distance};
}

/* Sweeps the lower triangle of a positive definite matrix in place, and leaves the whole inverse. */
static void invert(double matrix[GP_MAX_ROWS][GP_MAX_ROWS], size_t size) {
    for (size_t k = 0; k < size; k++) {
        double pivot[GP_MAX_ROWS], inverse = 1 / greater(matrix[k][k], JITTER);
        for (size_t i = 0; i < size; i++)
            pivot[i] = i < k ? matrix[k][i] : matrix[i][k];
        for (size_t i = 0; i < size; i++)
            for (size_t j = 0; j <= i; j++)
                matrix[i][j] -= pivot[i] * inverse * pivot[j];
        for (size_t i = 0; i < size; i++)
            *(i < k ? &matrix[k][i] : &matrix[i][k]) = i == k ? -inverse : pivot[i] * inverse;
    }
    for (size_t i = 0; i < size; i++)
        for (size_t j = 0; j <= i; j++)
            matrix[j][i] = matrix[i][j] = -matrix[i][j];
}

static void solve(struct gaussian_process *gp, struct covariance *pairs) {
    double mean = 0;
    for (size_t i = 0; i < gp->count; i++) {
        mean += gp->values[i] / gp->count;
        for (size_t j = 0; j <= i; j++)
            gp->inverse[i][j] = (*pairs++ = covariance_of(gp, gp->rows[i], gp->rows[j])).value;
        gp->inverse[i][i] += gp->variances.noise + JITTER;
    }
    invert(gp->inverse, gp->count);
    for (size_t i = 0; i < gp->count; i++) {
        gp->weights[i] = 0;
        for (size_t j = 0; j < gp->count; j++)
            gp->weights[i] += gp->inverse[i][j] * (gp->values[j] - mean);
    }
}

/* The slope of the log marginal likelihood in each variance. */
static struct gp_variances find_gradient(const struct gaussian_process *gp, const struct covariance *pair) {
    struct gp_variances gradient = {0};
    for (size_t i = 0; i < gp->count; i++)
        for (size_t j = 0; j <= i; j++, pair++) {
            double share = (gp->weights[i] * gp->weights[j] - gp->inverse[i][j]) * (i == j ? 0.5 : 1), gap,
                   product;
            for (size_t k = 0; k < gp->design->column_count; k++) {
                column_terms(&gp->design->columns[k], gp->rows[i]->x[k], gp->rows[j]->x[k], &gap, &product);
                gradient.bend[k] -= 0.5 * share * gp->variances.signal * pair->decay * gap;
                gradient.linear[k] += share * product;
            }
            gradient.signal += share * (1 + pair->distance) * pair->decay;
            gradient.noise += i == j ? share : 0;
        }
    return gradient;
}

void hr_gp_init(struct gaussian_process *gp, const struct design *design) {
    gp->design = design;
    gp->count = 0;
    gp->prior = (struct gp_variances){.signal = GP_SIGNAL_VARIANCE, .noise = GP_NOISE_VARIANCE};
    for (size_t k = 0; k < design->column_count; k++) {
        double share = design->columns[k].is_label ? LABEL_VARIANCE_SHARE : 1;
        gp->prior.bend[k] = share * GP_BEND_VARIANCE;
        gp->prior.linear[k] = share * GP_LINEAR_VARIANCE;
    }
    gp->variances = gp->prior;
}

/* Rprop, on the logarithms: each step goes by the slope's sign alone, and grows until the sign turns. */
void hr_gp_fit(struct gaussian_process *gp, int rounds) {
    struct covariance pairs[GP_MAX_ROWS * (GP_MAX_ROWS + 1) / 2];
    double variances[VARIANCE_COUNT], prior[VARIANCE_COUNT], slopes[VARIANCE_COUNT];
    double steps[VARIANCE_COUNT], last[VARIANCE_COUNT] = {0};
    memcpy(variances, &gp->variances, sizeof variances);
    memcpy(prior, &gp->prior, sizeof prior);
    solve(gp, pairs);
    for (int round = 0; round < rounds && gp->count > 1; round++) {
        struct gp_variances gradient = find_gradient(gp, pairs);
        memcpy(slopes, &gradient, sizeof slopes);
        for (size_t i = 0; i < VARIANCE_COUNT; i++) {
            if (prior[i] == 0)
                continue;
            double slope = variances[i] * slopes[i] - log(variances[i] / prior[i]) / square(GP_PRIOR_SPREAD);
            steps[i] = round == 0 ? 1
                                  : lesser(steps[i] * (slope * last[i] > 0   ? 1.3
                                                       : slope * last[i] < 0 ? 0.5
                                                                             : 1),
                                           2);
            last[i] = slope * last[i] < 0 || fabs(slope) < 1e-6 ? 0 : slope;
            variances[i] *= last[i] == 0 ? 1 : exp(copysign(steps[i], slope));
        }
        memcpy(&gp->variances, variances, sizeof variances);
        solve(gp, pairs);
    }
}

double hr_gp_distance(const struct gaussian_process *gp, const struct design_row *a,
                      const struct design_row *b) {
    double distance = 0, gap, product;
    for (size_t k = 0; k < gp->design->column_count; k++) {
        const struct design_column *column = &gp->design->columns[k];
        column_terms(column, a->x[k], b->x[k], &gap, &product);
        distance += gap * (gp->variances.signal * gp->variances.bend[k] +
                           gp->variances.linear[k] * (column->is_category ? 1 : square(column->spread)));
    }
    return distance;
}

struct difference hr_gp_difference(const struct gaussian_process *gp, const struct design_row *a,
                                   const struct design_row *b) {
    double gaps[GP_MAX_ROWS];
    struct difference difference = {0, covariance_of(gp, a, a).value + covariance_of(gp, b, b).value -
                                           2 * covariance_of(gp, a, b).value};
    for (size_t i = 0; i < gp->count; i++) {
        gaps[i] = covariance_of(gp, a, gp->rows[i]).value - covariance_of(gp, b, gp->rows[i]).value;
        difference.mean += gaps[i] * gp->weights[i];
        double inner = gp->inverse[i][i] * gaps[i];
        for (size_t j = 0; j < i; j++)
            inner += 2 * gp->inverse[i][j] * gaps[j];
        difference.variance -= gaps[i] * inner;
    }
    difference.variance = greater(difference.variance, 0);
    return difference;
}
