/* The linear algebra of the three regressions: of sizes, of laws and of the Gaussian process. */
#include "forecast/regression.h"

#include "model/numbers.h"

static const double LEAST_PIVOT = 1e-9;

/* The sweep operator. Sweeping every row leaves the negative of the inverse. */
static void sweep(struct matrix *matrix, size_t k) {
    double pivot[MATRIX_MAX_SIZE], inverse = 1 / greater(matrix->cells[k][k], LEAST_PIVOT);
    for (size_t i = 0; i < matrix->size; i++)
        pivot[i] = i < k ? matrix->cells[k][i] : matrix->cells[i][k];
    for (size_t i = 0; i < matrix->size; i++)
        for (size_t j = 0; j <= i; j++)
            matrix->cells[i][j] -= pivot[i] * inverse * pivot[j];
    for (size_t i = 0; i < matrix->size; i++)
        *(i < k ? &matrix->cells[k][i] : &matrix->cells[i][k]) = i == k ? -inverse : pivot[i] * inverse;
}

double hr_matrix_solve(struct matrix *matrix, const double *values, double *solution) {
    double determinant = 1;
    for (size_t k = 0; k < matrix->size; k++) {
        determinant *= matrix->cells[k][k] < LEAST_PIVOT ? 0 : matrix->cells[k][k];
        sweep(matrix, k);
    }
    for (size_t i = 0; i < matrix->size; i++)
        for (size_t j = 0; j <= i; j++)
            matrix->cells[j][i] = matrix->cells[i][j] = -matrix->cells[i][j];
    for (size_t i = 0; i < matrix->size; i++)
        solution[i] = dot(matrix->cells[i], values, matrix->size);
    return determinant;
}
