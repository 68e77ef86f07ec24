/* One row of a log, read by the names of its columns. */
#pragma once

#include "history/import/import.h"
#include "text/values.h"

#define ROW_MAX_COLUMNS 72

/* A column that a format knows. A list of them ends with {0}. */
struct column {
    const char *name;
    const char *attribute; /* the key of the attribute that it gives as it stands, if any */
    /* For align.c, when a table does not quote: free text may hold the separator, and `fits` tells whether a
     * cell could belong to this column. */
    bool is_free_text;
    bool (*fits)(const char *cell);
};

struct row {
    struct import *import;
    const struct column *columns;
    const char *cells[ROW_MAX_COLUMNS]; /* in the order of `columns`; NULL where the file has none */
    const char *bad_column, *expected;  /* the first that could not be read */
    struct hr_attribute extra[HR_ATTRIBUTE_COUNT];
};

/* A format whose columns have names, in a header or beside each value. */
struct row_format {
    const char *title;
    const struct column *columns;
    /* Up to three things that a row must have. Each is met by its first column, its second, or its last two
     * together. */
    struct required_column {
        const char *first, *second, *pair[2];
        const char *alternatives; /* in words */
    } required[3];
    const char *how_to_export;
    size_t state_size; /* of what the next three share, which starts as zeros */
    int (*read_row)(struct row *row, void *state);
    void (*lose_row)(const char *line, void *state);   /* optional: told of a line that makes no row */
    int (*finish)(struct import *import, void *state); /* optional */
};

extern const struct row_format sacct_format, nextflow_format, snakemake_format, condor_format, qacct_format;

/* The column of that name in any letter case and with any spaces or underscores, or -1. */
int column_find(const struct column *columns, const char *name);

/* Lists the required columns that the row has no cell for, and returns how many there are. */
size_t row_missing(const struct row *row, const struct row_format *format, char *list, size_t size);

void row_set(struct row *row, const char *column, const char *cell);
const char *row_cell(const struct row *row, const char *column);

/* The same, but NULL also for "-", "Unknown" and the like. */
const char *row_text(const struct row *row, const char *column);

/* The first of two columns if it has a value, and else the second. */
const char *row_either(const struct row *row, const char *first, const char *second);

/* These give 0 for a blank or missing cell, and for an unreadable one, which they note in the row. */
double row_number(struct row *row, const char *column);
double row_size(struct row *row, const char *column, double bare_bytes);
double row_duration(struct row *row, const char *column, double bare_sec);
struct moment row_moment(struct row *row, const char *column);
double row_count(struct row *row, const char *column); /* "2K" is 2048 */
void row_reject(struct row *row, const char *column, const char *expected);

/* A job with the attributes that the columns give. It borrows from the row. */
struct hr_job row_job(struct row *row);

/* Counts the row as skipped for its first unreadable cell. */
int row_skip_unreadable(const struct row *row);
