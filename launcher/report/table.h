/* The tables of a report. Every format prints these same rows: people get a few cells of each under their
 * titles, and programs get every cell that has a key. */
#pragma once

#include "report/grid.h"
#include "report/summary.h"

#define ROW_MAX_CELLS 32

/* In the order in which they are printed. The table of jobs is only for CSV and Prometheus. */
enum table_number {
    TABLE_IDLE_USERS,
    TABLE_ACCOUNTS,
    TABLE_QOS,
    TABLE_SAVINGS,
    TABLE_COSTLIEST,
    TABLE_NAMES,
    TABLE_USERS,
    TABLE_WASTE,
    TABLE_JUMPS,
    TABLE_FORECASTS,
    TABLE_WARNINGS,
    TABLE_WEEKS,
    TABLE_JOBS,
    TABLE_COUNT
};

/* How people are shown a value. Programs get it in bytes, seconds or their product. */
enum cell_form {
    CELL_NAME, /* a text that may shrink */
    CELL_TEXT,
    CELL_DATE,
    CELL_COUNT,
    CELL_SIZE,
    CELL_DURATION,
    CELL_SHARE,
    CELL_RATIO,
    CELL_HOURS,
    CELL_GIB_HOURS
};

struct table_cell {
    const char *key, *title; /* either may be NULL */
    int expendable;          /* as for a grid's column */
    enum cell_form form;
    double value;     /* NAN if it is not known */
    const char *text; /* the text of a name or a text, and the description of a figure that is a metric */
    enum ink ink;     /* for a value above 0 */
    bool hides_zero;  /* from people */
};

struct table_row {
    const char *key; /* set if JSON has the table as an object, with a member for each row */
    bool is_blank;   /* it has nothing to tell, so only programs get it */
    size_t count;
    struct table_cell cells[ROW_MAX_CELLS];
    struct phrase texts[2]; /* for cells to point to */
};

struct report_table {
    const char *key, *title; /* either may be NULL */
    const char *shown;       /* the titles of the cells that people get, as "NAME|RUNS", or NULL for all */
    const char *if_empty;    /* what people are told if it has no rows. If NULL, the table is left out. */
    void (*fill)(const struct report_table *table, size_t index, struct table_row *row);

    /* A table has a row for each group that it lists, or else a fixed number of rows. */
    const struct groups *groups;
    group_order *order;
    bool (*lists)(const struct group *group); /* NULL lists all */
    size_t count;
    const struct summary *summary;
};

struct report_table table_open(const struct summary *summary, enum table_number number);

/* Fills in the next row, and returns false at the end. `*index` starts at 0, and the first call sorts the
 * table's groups, so read one table at a time. */
bool table_next(const struct report_table *table, size_t *index, struct table_row *row);

/* These add to a row that need not be in any table. */
void table_fill_job(const struct group *job, struct table_row *row);
void table_fill_usage(const struct usage *usage, struct table_row *row);

/* A table as people see it, in the terminal and on the page. */
struct section {
    struct grid_column columns[GRID_MAX_COLUMNS];
    struct grid grid;
    size_t left_out; /* rows beyond the limit */
};

/* Returns whether there is anything to show. */
bool section_fill(struct section *section, const struct report_table *table, size_t most_rows);
void section_release(struct section *section);
