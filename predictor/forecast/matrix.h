/* The linear algebra of the three regressions: of sizes, of laws and of the Gaussian process. */
#pragma once

#include <stddef.h>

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
