/* Files with a header line and a row a line: separated by bars, tabs, commas, semicolons or spaces, or in
 * columns of fixed width. The names in the header tell whose table it is. */
#pragma once

#include "import/import.h"
#include "text/values.h"

#define TABLE_MAX_KNOWN_COLUMNS 40

/* A row's cells, in the order of the format's columns. A getter gives 0 for a blank or missing cell, and for
 * an unreadable one, which it notes. */
struct row {
    struct import *import;
    const struct table_format *format;
    const char *cells[TABLE_MAX_KNOWN_COLUMNS]; /* NULL where the file has no such column */
    int unreadable;                             /* the first such column, or -1 */
    const char *expected;
};

struct table_format {
    const char *title;
    const char *const *columns; /* ends with NULL */
    /* Optional, for a format that does not quote: the first few columns may hold the separator, and this
     * tells whether a guess at which of them did leaves the other cells in their places. */
    size_t free_text_count;
    bool (*is_aligned)(struct row *row);
    /* The columns that a header lacks, in words, or NULL. */
    const char *(*find_missing)(const struct row *header);
    const char *how_to_export;
    size_t state_size; /* of what the next two share, which starts as zeros */
    int (*read_row)(struct row *row, void *state);
    int (*finish)(struct import *import, void *state); /* optional */
};

extern const struct table_format sacct_format, nextflow_format, snakemake_format;

/* Returns 1 if `header` is no known header, else the result of reading the rest of the file. */
int table_read(struct import *import, char *header);

const char *row_text(const struct row *row, int column); /* NULL if blank */
double row_number(struct row *row, int column);
double row_size(struct row *row, int column, double bare_bytes);
double row_duration(struct row *row, int column, double bare_sec);
struct moment row_moment(struct row *row, int column);
void row_reject(struct row *row, int column, const char *expected);

/* Counts the row as skipped for its first unreadable cell. */
int row_skip_unreadable(const struct row *row);
