/* Gaussian process regression with automatic relevance determination, on a few dozen rows.
 *
 * The covariance has two parts. A linear one gives each number a power and each category a factor. A Matern
 * 3/2 one bends that, for steps and interactions. How much each column counts in each part is learnt by
 * maximising the marginal likelihood, so columns that explain nothing fade. */
#include "forecast/regression.h"

#include "model/tuning.h"
#include <string.h>

enum { VARIANCE_COUNT = sizeof(struct gp_variances) / sizeof(double) };

/* The level is unknown, which a large constant in the covariance says. */
static const double LEVEL_VARIANCE = 25;
static const double JITTER = 1e-5;

/* What each column adds to the squared distance between two rows, and to the linear part. No variance changes
 * these, so a fit works them out once. */
struct pair {
    double gaps[DESIGN_MAX_COLUMNS], products[DESIGN_MAX_COLUMNS];
    double distance, decay; /* by the latest variances; the decay is e to the minus distance */
};

static void pair_set(struct pair *pair, const struct design *design, const struct design_row *a,
                     const struct design_row *b) {
    for (size_t k = 0; k < design->column_count; k++) {
        const struct design_column *column = &design->columns[k];
        pair->gaps[k] = design_gap(column, a->x[k], b->x[k]);
        pair->products[k] =
            (column->is_category ? a->x[k] == b->x[k] : (a->x[k] - column->mean) * (b->x[k] - column->mean));
    }
}

static double pair_covariance(const struct gaussian_process *gp, struct pair *pair) {
    double squares = 0, linear = 0;
    for (size_t k = 0; k < gp->design->column_count; k++) {
        squares += gp->variances.bend[k] * pair->gaps[k];
        linear += gp->variances.linear[k] * pair->products[k];
    }
    pair->distance = sqrt(squares);
    pair->decay = exp(-pair->distance);
    return LEVEL_VARIANCE + linear + gp->variances.signal * (1 + pair->distance) * pair->decay;
}

static double covariance_of(const struct gaussian_process *gp, const struct design_row *a,
                            const struct design_row *b) {
    struct pair pair;
    pair_set(&pair, gp->design, a, b);
    return pair_covariance(gp, &pair);
}

static void solve(struct gaussian_process *gp, struct pair *pairs) {
    double mean = 0, centred[GP_MAX_ROWS];
    gp->inverse.size = gp->count;
    for (size_t i = 0; i < gp->count; i++) {
        mean += gp->values[i] / gp->count;
        for (size_t j = 0; j <= i; j++)
            gp->inverse.cells[i][j] = pair_covariance(gp, pairs++);
        gp->inverse.cells[i][i] += gp->variances.noise + JITTER;
    }
    for (size_t i = 0; i < gp->count; i++)
        centred[i] = gp->values[i] - mean;
    hr_matrix_solve(&gp->inverse, centred, gp->weights);
}

/* The slope of the log marginal likelihood in each variance. */
static struct gp_variances find_gradient(const struct gaussian_process *gp, const struct pair *pair) {
    struct gp_variances gradient = {0};
    for (size_t i = 0; i < gp->count; i++)
        for (size_t j = 0; j <= i; j++, pair++) {
            double share = (gp->weights[i] * gp->weights[j] - gp->inverse.cells[i][j]) * (i == j ? 0.5 : 1);
            double bend = 0.5 * share * gp->variances.signal * pair->decay;
            for (size_t k = 0; k < gp->design->column_count; k++) {
                gradient.bend[k] -= bend * pair->gaps[k];
                gradient.linear[k] += share * pair->products[k];
            }
            gradient.signal += share * (1 + pair->distance) * pair->decay;
            gradient.noise += i == j ? share : 0;
        }
    return gradient;
}

/* A number is believed to bend the outcome over about the spread of its values. */
void hr_gp_init(struct gaussian_process *gp, const struct design *design) {
    gp->design = design;
    gp->count = 0;
    gp->prior = (struct gp_variances){.signal = GP_BEND_VARIANCE, .noise = square(ALIKE_LOG)};
    for (size_t k = 0; k < design->column_count; k++) {
        const struct design_column *column = &design->columns[k];
        gp->prior.bend[k] = GP_BEND_VARIANCE / (column->is_category ? 1 : square(column->spread));
        gp->prior.linear[k] = GP_LINEAR_VARIANCE;
    }
    gp->variances = gp->prior;
}

/* One step of gradient ascent on the logarithms, none of which moves by more than `rate`. */
static void climb(struct gaussian_process *gp, const struct gp_variances *gradient, double rate) {
    double variances[VARIANCE_COUNT], prior[VARIANCE_COUNT], slopes[VARIANCE_COUNT];
    memcpy(slopes, gradient, sizeof slopes);
    memcpy(variances, &gp->variances, sizeof variances);
    memcpy(prior, &gp->prior, sizeof prior);
    for (size_t i = 0; i < VARIANCE_COUNT; i++) {
        if (prior[i] == 0)
            continue;
        double slope = variances[i] * slopes[i] - log(variances[i] / prior[i]) / square(GP_PRIOR_SPREAD);
        variances[i] *= exp(rate * slope / (1 + fabs(slope)));
    }
    memcpy(&gp->variances, variances, sizeof variances);
}

void hr_gp_fit(struct gaussian_process *gp, int rounds) {
    struct pair pairs[GP_MAX_ROWS * (GP_MAX_ROWS + 1) / 2], *pair = pairs;
    bool can_learn = gp->count > 1;
    for (size_t i = 0; i < gp->count; i++)
        for (size_t j = 0; j <= i; j++)
            pair_set(pair++, gp->design, gp->rows[i], gp->rows[j]);
    solve(gp, pairs);
    for (int round = 1; round <= rounds && can_learn; round++) {
        struct gp_variances gradient = find_gradient(gp, pairs);
        climb(gp, &gradient, GP_RATE / sqrt(round));
        solve(gp, pairs);
    }
}

void hr_gp_aim(struct gaussian_process *gp, const struct design_row *job) {
    gp->job = job;
    for (size_t i = 0; i < gp->count; i++)
        gp->covariances[i] = covariance_of(gp, job, gp->rows[i]);
}

double hr_gp_relevance(const struct gaussian_process *gp, size_t column) {
    return gp->variances.signal * gp->variances.bend[column] + gp->variances.linear[column];
}

struct difference hr_gp_difference(const struct gaussian_process *gp, const struct design_row *other) {
    double gaps[GP_MAX_ROWS];
    struct difference difference = {0, covariance_of(gp, gp->job, gp->job) + covariance_of(gp, other, other) -
                                           2 * covariance_of(gp, gp->job, other)};
    for (size_t i = 0; i < gp->count; i++) {
        gaps[i] = gp->covariances[i] - covariance_of(gp, other, gp->rows[i]);
        difference.mean += gaps[i] * gp->weights[i];
        difference.variance -=
            gaps[i] * (gp->inverse.cells[i][i] * gaps[i] + 2 * dot(gp->inverse.cells[i], gaps, i));
    }
    difference.variance = greater(difference.variance, 0);
    return difference;
}
