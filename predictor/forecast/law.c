/* Looks for a law of the form a + b x^p + c y^q, where a term may also be a product of two powers.
 *
 * Costs are often a fixed part plus a part for each of a few things, which no power law follows far. Every
 * such form is fitted, for the least relative error, and they are averaged by their evidence. */
#include "forecast/regression.h"

#include "model/tuning.h"
#include <string.h>

enum { MOST_COLUMNS = 5, MOST_TERMS = 1 + 5 * MOST_COLUMNS + 4 * MOST_COLUMNS * (MOST_COLUMNS - 1) / 2 };

/* Each term over each row's outcome, scaled to unit length, so that the target is 1 in every row. */
struct term_table {
    size_t rows, count;
    struct law_term terms[MOST_TERMS]; /* the first is the constant */
    double values[MOST_TERMS][LAW_MAX_ROWS], lengths[MOST_TERMS], sums[MOST_TERMS];
    double costs[MOST_TERMS]; /* the negative logarithm of a prior chance */
};

static double log_term(const struct law_term *term, const struct design_row *row) {
    return term->powers[0] * row->x[term->columns[0]] + term->powers[1] * row->x[term->columns[1]];
}

static void add_term(struct term_table *table, struct law_term term, double cost,
                     const struct design_row *const *rows, const double *outcomes) {
    double *values = table->values[table->count], squares = 0, sum = 0;
    for (size_t i = 0; i < table->rows; i++)
        squares += square(values[i] = exp(log_term(&term, rows[i]) - outcomes[i]));
    if (!isnormal(squares))
        return;
    for (size_t i = 0; i < table->rows; i++)
        sum += values[i] /= sqrt(squares);
    table->terms[table->count] = term;
    table->lengths[table->count] = sqrt(squares);
    table->sums[table->count] = sum;
    table->costs[table->count++] = cost;
}

/* Each factor of a term, and each step away from the plainest power, divides its prior chance by e. */
static void list_terms(struct term_table *table, const struct design_row *const *rows, const double *outcomes,
                       unsigned columns) {
    static const float powers[] = {1, 2, 3, 0.5F, 1.5F}; /* the plainest first */
    uint8_t chosen[MOST_COLUMNS], count = 0;
    for (uint8_t k = 0; k < DESIGN_MAX_COLUMNS && count < MOST_COLUMNS; k++)
        if (columns >> k & 1)
            chosen[count++] = k;
    add_term(table, (struct law_term){0}, 0, rows, outcomes);
    for (uint8_t a = 0; a < count; a++) {
        for (size_t p = 0; p < sizeof powers / sizeof *powers; p++)
            add_term(table, (struct law_term){{chosen[a]}, {powers[p]}}, (double)(1 + p), rows, outcomes);
        for (uint8_t b = 0; b < a; b++)
            for (size_t p = 0; p < 4; p++)
                add_term(table, (struct law_term){{chosen[a], chosen[b]}, {powers[p / 2], powers[p % 2]}},
                         1 + powers[p / 2] + powers[p % 2], rows, outcomes);
    }
}

static void keep_if_among_best(struct law *law, const struct law_form *form) {
    size_t at = law->count;
    while (at > 0 && law->forms[at - 1].log_evidence < form->log_evidence)
        at--;
    if (at == LAW_MAX_FORMS)
        return;
    law->count += law->count < LAW_MAX_FORMS;
    memmove(&law->forms[at + 1], &law->forms[at], (law->count - 1 - at) * sizeof *form);
    law->forms[at] = *form;
}

/* The evidence is that of a linear model with flat priors on its coefficients and on its noise's logarithm.
 * No part of a cost is negative, and a form must leave two rows over to be judged by. The prior counts as one
 * row, so terms that are nearly alike gain no evidence from that. */
static void try_form(struct law *law, const struct term_table *table, const size_t *terms, size_t size) {
    double rows = (double)table->rows, freedom = rows - (double)size, misfit = rows, cost = 0;
    double sums[3] = {0}, solution[3] = {0};
    struct matrix products;
    products.size = size;
    for (size_t a = 0; a < size; a++) {
        sums[a] = table->sums[terms[a]];
        for (size_t b = 0; b <= a; b++)
            products.cells[a][b] = dot(table->values[terms[a]], table->values[terms[b]], table->rows);
    }
    double determinant = freedom >= 2 ? hr_matrix_solve(&products, sums, solution) : 0;
    struct law_form form = {0};
    for (size_t a = 0, slot = terms[0] != 0; a < size; a++, slot++) {
        if (determinant == 0 || solution[a] <= 0)
            return;
        misfit -= solution[a] * sums[a];
        cost += table->costs[terms[a]] + 0.5 * log(rows);
        form.coefficients[slot] = solution[a] / table->lengths[terms[a]];
        if (slot > 0)
            form.terms[slot - 1] = table->terms[terms[a]];
    }
    form.variance = greater(misfit, 0) / freedom + square(LEAST_WIDTH);
    form.log_evidence = log(tgamma(freedom / 2)) - freedom / 2 * log(M_PI * freedom * form.variance) -
                        0.5 * log(determinant + 1 / rows) - cost;
    keep_if_among_best(law, &form);
}

bool hr_law_fit(struct law *law, const struct design_row *const *rows, const double *values, size_t count,
                unsigned columns) {
    struct term_table table = {count};
    law->count = 0;
    list_terms(&table, rows, values, columns);
    try_form(law, &table, (size_t[]){0}, 1);
    for (size_t a = 1; a < table.count; a++) {
        try_form(law, &table, (size_t[]){a}, 1);
        try_form(law, &table, (size_t[]){0, a}, 2);
        for (size_t b = 1; b < a; b++) {
            try_form(law, &table, (size_t[]){b, a}, 2);
            try_form(law, &table, (size_t[]){0, b, a}, 3);
        }
    }
    return law->count > 0 && law->forms->variance <= square(NOTABLE_LOG);
}

static double log_value(const struct law_form *form, const struct design_row *row) {
    return log(form->coefficients[0] + form->coefficients[1] * exp(log_term(&form->terms[0], row)) +
               form->coefficients[2] * exp(log_term(&form->terms[1], row)));
}

struct difference hr_law_difference(const struct law *law, const struct design_row *a,
                                    const struct design_row *b) {
    double weights = 0, sum = 0, squares = 0;
    for (const struct law_form *form = law->forms; form < law->forms + law->count; form++) {
        double weight = exp(form->log_evidence - law->forms->log_evidence),
               gap = log_value(form, a) - log_value(form, b);
        weights += weight;
        sum += weight * gap;
        squares += weight * square(gap);
    }
    return (struct difference){sum / weights, greater(squares / weights - square(sum / weights), 0)};
}
