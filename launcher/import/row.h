/* One row of a log, read by the names of its columns. */
#pragma once

#include "import/import.h"
#include "text/values.h"

#define ROW_MAX_COLUMNS 40

/* A column that a format knows. A list of them ends with {0}. */
struct column {
    const char *name;
    const char *attribute; /* the key of the attribute that it gives as it stands, if any */
};

struct row {
    struct import *import;
    const struct column *columns;
    const char *cells[ROW_MAX_COLUMNS]; /* in the order of `columns`; NULL where the file has none */
    const char *bad_column, *expected;  /* the first that could not be read */
    struct hr_attribute extra[HR_ATTRIBUTE_COUNT];
};

const char *row_cell(const struct row *row, const char *column);
const char *row_text(const struct row *row,
                     const char *column); /* NULL for "-", "Unknown" and the like too */

/* The first of two columns if it has a value, and else the second. */
const char *row_either(const struct row *row, const char *first, const char *second);

/* These give 0 for a blank or missing cell, and for an unreadable one, which they note in the row. */
double row_number(struct row *row, const char *column);
double row_size(struct row *row, const char *column, double bare_bytes);
double row_duration(struct row *row, const char *column, double bare_sec);
struct moment row_moment(struct row *row, const char *column);
void row_reject(struct row *row, const char *column, const char *expected);

/* A job with the attributes that the columns give. It borrows from the row. */
struct hr_job row_job(struct row *row);

/* Counts the row as skipped for its first unreadable cell. */
int row_skip_unreadable(const struct row *row);
