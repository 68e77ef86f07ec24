#include "report/grid.h"

#include "os/array.h"
#include "text/units.h"
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#define GAP 2
#define UNKNOWN "-"
#define MOST_NAME_WIDTH 60
#define FAIR_NAME_WIDTH 12
#define LEAST_WIDTH 3

struct grid grid_create(const struct grid_column *columns) {
    struct grid grid = {columns};
    while (columns[grid.column_count].title)
        grid.column_count++;
    return grid;
}

void grid_destroy(struct grid *grid) {
    for (size_t i = 0; i < grid->cell_count; i++)
        free(grid->cells[i].text);
    free(grid->cells);
}

void grid_add(struct grid *grid, enum ink ink, const char *format, ...) {
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    grid->out_of_memory = grid->out_of_memory || !ARRAY_GROW(grid->cells, grid->cell_count) ||
                          vasprintf(&text, format, arguments) < 0;
    va_end(arguments);
    if (!grid->out_of_memory)
        grid->cells[grid->cell_count++] = (struct grid_cell){text_make_printable(text), ink};
}

void grid_add_text(struct grid *grid, const char *text) {
    grid_add(grid, INK_PLAIN, "%s", text && *text ? text : UNKNOWN);
}

void grid_add_size(struct grid *grid, double bytes) {
    grid_add_text(grid, bytes > 0 ? size_format(bytes).text : UNKNOWN);
}

void grid_add_duration(struct grid *grid, double seconds) {
    grid_add_text(grid, seconds > 0 ? duration_format(seconds).text : UNKNOWN);
}

void grid_add_share(struct grid *grid, double share) {
    grid_add(grid, INK_PLAIN, isfinite(share) ? "%.0f%%" : UNKNOWN, 100 * share);
}

void grid_add_row(struct grid *grid, const struct grid_cell *cells) {
    for (size_t i = 0; i < grid->column_count; i++)
        grid_add(grid, cells[i].ink, "%s", cells[i].text);
}

size_t grid_row_count(const struct grid *grid) {
    return grid->column_count > 0 ? grid->cell_count / grid->column_count : 0;
}

bool grid_has_values(const struct grid *grid, size_t column) {
    while (column < grid->cell_count && strcmp(grid->cells[column].text, UNKNOWN) == 0)
        column += grid->column_count;
    return column < grid->cell_count;
}

/* A width of 0 leaves the column out. */
static void measure(const struct grid *grid, int *widths) {
    for (size_t i = 0; i < grid->cell_count; i++) {
        size_t column = i % grid->column_count;
        if (strcmp(grid->cells[i].text, UNKNOWN) != 0)
            widths[column] = (int)fmax(widths[column], fmax(text_width(grid->cells[i].text),
                                                            text_width(grid->columns[column].title)));
    }
}

static int total_width(const struct grid *grid, const int *widths) {
    int total = -GAP;
    for (size_t i = 0; i < grid->column_count; i++)
        total += widths[i] > 0 ? widths[i] + GAP : 0;
    return total;
}

static bool shrink_widest(const struct grid *grid, int *widths, int least, bool only_names) {
    int *widest = NULL;
    for (size_t i = 0; i < grid->column_count; i++)
        if (widths[i] > (widest ? *widest : least) &&
            (!only_names || grid->columns[i].alignment == GRID_NAME))
            widest = &widths[i];
    if (widest)
        --*widest;
    return widest != NULL;
}

static bool drop_column(const struct grid *grid, int *widths) {
    int most = 0, *dropped = NULL;
    for (size_t i = 0; i < grid->column_count; i++) {
        if (widths[i] > 0 && grid->columns[i].expendable > most) {
            most = grid->columns[i].expendable;
            dropped = &widths[i];
        }
    }
    if (dropped)
        *dropped = 0;
    return dropped != NULL;
}

static void fit(const struct grid *grid, int *widths, int room) {
    int fair[GRID_MAX_COLUMNS];
    for (size_t i = 0; i < grid->column_count; i++) {
        bool is_name = grid->columns[i].alignment == GRID_NAME;
        fair[i] = is_name && widths[i] > FAIR_NAME_WIDTH ? FAIR_NAME_WIDTH : widths[i];
    }
    while (total_width(grid, fair) > room && drop_column(grid, fair))
        ;
    for (size_t i = 0; i < grid->column_count; i++)
        widths[i] = fair[i] == 0 ? 0 : widths[i] > MOST_NAME_WIDTH ? MOST_NAME_WIDTH : widths[i];
    while (total_width(grid, widths) > room && (shrink_widest(grid, widths, 2 * LEAST_WIDTH, true) ||
                                                shrink_widest(grid, widths, LEAST_WIDTH, false)))
        ;
}

static void print_row(const struct grid *grid, const struct grid_cell *cells, const int *widths,
                      const struct terminal *terminal) {
    size_t end = grid->column_count;
    while (end > 0 && widths[end - 1] == 0)
        end--;
    for (size_t i = 0; i < end; i++) {
        bool to_right = grid->columns[i].alignment == GRID_RIGHT, last = i + 1 == end;
        if (widths[i] == 0)
            continue;
        int width = last && !to_right ? (int)fmin(widths[i], text_width(cells[i].text)) : widths[i];
        fputs(cells[i].ink ? terminal_ink(terminal, cells[i].ink) : "", terminal->out);
        terminal_put_fitted(terminal, cells[i].text, width, to_right);
        fprintf(terminal->out, "%s%*s", cells[i].ink ? terminal_ink(terminal, INK_PLAIN) : "", last ? 0 : GAP,
                "");
    }
    fputc('\n', terminal->out);
}

void grid_print(const struct grid *grid, const struct terminal *terminal) {
    int widths[GRID_MAX_COLUMNS] = {0};
    struct grid_cell titles[GRID_MAX_COLUMNS];
    measure(grid, widths);
    if (terminal->columns > 0)
        fit(grid, widths, terminal->columns);
    for (size_t i = 0; i < grid->column_count; i++)
        titles[i] = (struct grid_cell){(char *)grid->columns[i].title, INK_BOLD};
    print_row(grid, titles, widths, terminal);
    for (size_t row = 0; row < grid_row_count(grid); row++)
        print_row(grid, grid->cells + row * grid->column_count, widths, terminal);
    if (grid->out_of_memory)
        message_print("out of memory: the table is cut short");
}
