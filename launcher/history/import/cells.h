/* One line of a table, cut into trimmed cells. */
#pragma once

#include <stddef.h>

#define CELLS_MAX 512

struct cells {
    char *text; /* the cells one after another, each with its NUL */
    size_t used;
    char *at[CELLS_MAX];
    size_t count; /* may be more than CELLS_MAX, which are all that are kept */
};

/* A space as the separator stands for any run of blanks. With any other, cells may be quoted as in CSV. */
int cells_split(struct cells *cells, const char *line, char separator);

int cells_split_unquoted(struct cells *cells, const char *line, char separator);

/* Cuts at the gaps of a ruler such as "------ ----". Fails with -EDOM if the line does not have those gaps.
 */
int cells_split_ruled(struct cells *cells, const char *line, const char *ruler);

void cells_release(struct cells *cells);
