/* Looks for a law of the form a + b x^p + c y^q, where a term may also be a product of two powers.
 *
 * Costs are often a fixed part plus a part for each of a few things, which no power law follows far. Every
 * such form is fitted, for the least relative error, and they are averaged by their evidence. */
#pragma once

#include "forecast/gaussian_process.h"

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
