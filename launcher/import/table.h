/* Files with a header line and a row a line: separated by bars, tabs, commas, semicolons or spaces, or in
 * columns of fixed width. The names in the header tell whose table it is. */
#pragma once

#include "import/row.h"

struct table_format {
    const char *title;
    const struct column *columns;
    /* Optional, for a format that does not quote: the first few columns may hold the separator, and this
     * tells whether a guess at which of them did leaves the other cells in their places. */
    size_t free_text_count;
    bool (*is_aligned)(struct row *row);
    /* Up to three things that a header must have. Each is met by its first column, its second, or its last
     * two together. */
    struct required_column {
        const char *first, *second, *pair[2];
        const char *alternatives; /* in words */
    } required[3];
    const char *how_to_export;
    size_t state_size; /* of what the next two share, which starts as zeros */
    int (*read_row)(struct row *row, void *state);
    int (*finish)(struct import *import, void *state); /* optional */
};

extern const struct table_format sacct_format, nextflow_format, snakemake_format;

/* Returns 1 if `header` is no known header, else the result of reading the rest of the file. */
int table_read(struct import *import, char *header);
