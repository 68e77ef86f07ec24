/* The design matrix of a job and the runs of its kind: a column for each parameter in which they differ. */
#pragma once

#include "forecast/neighbours.h"
#include "forecast/store.h"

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
