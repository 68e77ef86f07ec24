/* A table of text that fits itself to the terminal: names shrink first, and then columns go. */
#pragma once

#include "report/terminal.h"

#define GRID_MAX_COLUMNS 20

enum grid_alignment { GRID_LEFT, GRID_RIGHT, GRID_NAME /* to the left, and may shrink */ };

/* A list of columns ends with {0}. */
struct grid_column {
    const char *title;
    enum grid_alignment alignment;
    int expendable; /* the highest goes first, and 0 stays */
};

struct grid_cell {
    char *text;
    enum ink ink;
};

struct grid {
    const struct grid_column *columns;
    size_t column_count;
    struct grid_cell *cells; /* row by row */
    size_t cell_count;
    bool out_of_memory;
};

struct grid grid_create(const struct grid_column *columns);
void grid_destroy(struct grid *grid);

/* Adds the next cell, made printable. */
void grid_add(struct grid *grid, enum ink ink, const char *format, ...) __attribute__((format(printf, 3, 4)));

/* The same for text that may be NULL, and for figures that are 0 or NAN when not known: all show as "-". */
void grid_add_text(struct grid *grid, const char *text);
void grid_add_size(struct grid *grid, double bytes);
void grid_add_duration(struct grid *grid, double seconds);
void grid_add_share(struct grid *grid, double share);

/* Copies a row of another grid with the same columns. */
void grid_add_row(struct grid *grid, const struct grid_cell *cells);

size_t grid_row_count(const struct grid *grid);

bool grid_has_values(const struct grid *grid, size_t column); /* other than "-" */

/* Leaves out the columns that have nothing but "-". */
void grid_print(const struct grid *grid, const struct terminal *terminal);
