/* The regressions that relate the outcomes of runs to their parameters, and the solver that all fits share.
 */
#pragma once

#include "forecast/neighbours.h"
#include "forecast/store.h"
#include <stddef.h>

/* matrix.c */

#define MATRIX_MAX_SIZE 24

/* It is symmetric and positive definite, so only its lower triangle needs to be filled in. */
struct matrix {
    size_t size;
    double cells[MATRIX_MAX_SIZE][MATRIX_MAX_SIZE];
};

/* Replaces the matrix with the whole of its inverse, and sets `solution` to that times `values`. Returns the
 * determinant, or 0 if the matrix is all but singular. */
double hr_matrix_solve(struct matrix *matrix, const double *values, double *solution);

static inline double dot(const double *a, const double *b, size_t count) {
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

/* design.c */

#define DESIGN_MAX_COLUMNS 16

struct design_column {
    enum column_kind kind;
    uint32_t key; /* of the parameter */
    bool is_category;
    double mean, spread; /* of a column of numbers */
};

/* Numbers are logarithms. A category is a number that only equals itself. */
struct design_row {
    double x[DESIGN_MAX_COLUMNS];
};

struct design {
    struct design_column columns[DESIGN_MAX_COLUMNS];
    size_t column_count, count;
    struct neighbour *runs[STORE_MAX_CANDIDATES];     /* the latest first */
    struct design_row rows[STORE_MAX_CANDIDATES + 1]; /* the job's comes after the runs' */
};

/* The square of the distance between two values of a column. */
static inline double design_gap(const struct design_column *column, double a, double b) {
    return column->is_category ? a != b : square(a - b);
}

/* Returns false if the runs of the job's kind have just the job's parameters. */
bool hr_design_build(struct design *design, struct neighbour *found, size_t count, const struct traits *job);

/* gaussian_process.c */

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

/* law.c */

#define LAW_MAX_ROWS 16
#define LAW_MAX_FORMS 12

struct law_term {
    uint8_t columns[2];
    float powers[2]; /* the second is 0 for a single power */
};

struct law_form {
    struct law_term terms[2];
    double coefficients[3]; /* the constant first; 0 for a term that the form lacks */
    double log_evidence;
    double variance; /* of the relative error */
};

struct law {
    struct law_form forms[LAW_MAX_FORMS]; /* the best first */
    size_t count;
};

/* `values` are logarithms. `columns` has a bit for each column of numbers that may take part. Returns whether
 * some form fits closely. */
bool hr_law_fit(struct law *law, const struct design_row *const *rows, const double *values, size_t count,
                unsigned columns);

/* In logarithms. The variance is that among the forms. */
struct difference hr_law_difference(const struct law *law, const struct design_row *a,
                                    const struct design_row *b);
