/* Fits a row to its header when free text in it holds the separator, as in sacct's output. */
#pragma once

#include "history/import/cells.h"
#include "history/import/row.h"

/* Which texts each column has held in rows that needed no guess, as a Bloom filter. */
struct seen_cells {
    uint8_t bits[1 << 15];
};

/* Joins cells until there are `width`, one for each of `columns` (NULL where unknown). False if no way fits.
 */
bool align_cells(struct cells *cells, const struct column *const *columns, size_t width, char separator,
                 struct seen_cells *seen);
