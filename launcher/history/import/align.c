#include "history/import/align.h"

#include "text/hash.h"
#include <string.h>

#define MAX_SURPLUS 64
#define IMPOSSIBLE (-10000)

struct alignment {
    struct cells *cells;
    const struct column *const *columns;
    const struct seen_cells *seen;
    /* For each column, and each number of surplus cells that the columns before it took: the best score of
     * the rest of the row, and how many this column then takes. */
    int16_t scores[CELLS_MAX + 1][MAX_SURPLUS + 1];
    uint8_t taken[CELLS_MAX][MAX_SURPLUS + 1];
};

static size_t bit_of(const struct column *column, const char *cell) {
    return (hash_text(cell) ^ hash_text(column->name)) % (8 * sizeof(struct seen_cells));
}

static void remember(struct seen_cells *seen, const struct column *column, const char *cell) {
    size_t bit = bit_of(column, cell);
    seen->bits[bit / 8] |= (uint8_t)(1 << bit % 8);
}

/* The likelihood that the column holds the cell at `first` and `extra` more. */
static int score_of(const struct alignment *alignment, const struct column *column, size_t first,
                    size_t extra) {
    const char *cell = alignment->cells->at[first];
    if (!column)
        return 0;
    if (extra > 0) /* Text seldom starts or ends with the separator, and a job's name seldom holds it. */
        return -2 * !*cell - 2 * !*alignment->cells->at[first + extra] -
               (strcmp(column->name, "JobName") == 0);
    if (column->fits)
        return column->fits(cell) ? 0 : IMPOSSIBLE;
    size_t bit = bit_of(column, cell);
    return column->attribute && !column->is_free_text
               ? 4 * (alignment->seen->bits[bit / 8] >> bit % 8 & 1) - 4 * (strchr(cell, ' ') != NULL)
               : 0;
}

static void score_column(struct alignment *alignment, size_t index, size_t surplus) {
    const struct column *column = alignment->columns[index];
    for (size_t before = 0; before <= surplus; before++) {
        int best = IMPOSSIBLE;
        for (size_t extra = 0; extra <= (column && column->is_free_text ? surplus - before : 0); extra++) {
            int rest = alignment->scores[index + 1][before + extra];
            int score =
                rest > IMPOSSIBLE / 2 ? rest + score_of(alignment, column, index + before, extra) : rest;
            if (score > best) {
                best = score;
                alignment->taken[index][before] = (uint8_t)extra;
            }
        }
        alignment->scores[index][before] = (int16_t)best;
    }
}

static bool join_cells(struct alignment *alignment, size_t width, char separator) {
    struct cells *cells = alignment->cells;
    size_t surplus = cells->count - width;
    alignment->scores[0][0] = IMPOSSIBLE;
    /* Empty cells may be left over at the end, as a spreadsheet writes them. */
    for (size_t left = 0, filled = 0; left <= surplus; left++) {
        filled += left > 0 && *cells->at[cells->count - left];
        alignment->scores[width][surplus - left] = filled ? IMPOSSIBLE : 0;
    }
    for (size_t index = width; index-- > 0;)
        score_column(alignment, index, surplus);
    if (alignment->scores[0][0] <= IMPOSSIBLE / 2)
        return false;
    for (size_t index = 0, before = 0; index < width; index++) {
        cells->at[index] = cells->at[index + before];
        for (size_t end = before + alignment->taken[index][before]; before < end;)
            cells->at[index + ++before][-1] = separator;
    }
    return true;
}

bool align_cells(struct cells *cells, const struct column *const *columns, size_t width, char separator,
                 struct seen_cells *seen) {
    while (cells->count <= CELLS_MAX && cells->count > width + MAX_SURPLUS && !*cells->at[cells->count - 1])
        cells->count--;
    if (cells->count < width || cells->count > CELLS_MAX || cells->count > width + MAX_SURPLUS)
        return false;
    if (cells->count > width) {
        struct alignment alignment;
        /* No initialiser, which would clear the large tables for every row. */
        alignment.cells = cells, alignment.columns = columns, alignment.seen = seen;
        return join_cells(&alignment, width, separator);
    }
    for (size_t i = 0; i < width; i++)
        if (columns[i] && columns[i]->attribute)
            remember(seen, columns[i], cells->at[i]);
    return true;
}
