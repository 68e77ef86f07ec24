#include "history/import/cells.h"

#include <csv.h>
#include <ctype.h>
#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static int begin(struct cells *cells, const char *line) {
    cells_release(cells);
    cells->text = malloc(strlen(line) + CELLS_MAX + 1);
    return cells->text ? 0 : -ENOMEM;
}

static void add(void *bytes, size_t length, void *context) {
    struct cells *cells = context;
    const char *text = length > 0 ? bytes : "";
    if (cells->count++ >= CELLS_MAX)
        return;
    for (; length > 0 && isblank((unsigned char)*text); length--)
        text++;
    while (length > 0 && isblank((unsigned char)text[length - 1]))
        length--;
    char *cell = cells->at[cells->count - 1] = cells->text + cells->used;
    memcpy(cell, text, length);
    cell[length] = '\0';
    cells->used += length + 1;
}

static int is_space(unsigned char character) {
    return character == ' ';
}

static int split_quoted(struct cells *cells, const char *line, char separator) {
    struct csv_parser parser;
    size_t length = strlen(line);
    csv_init(&parser, 0);
    csv_set_delim(&parser, (unsigned char)separator);
    csv_set_space_func(&parser, is_space);
    csv_set_blk_size(&parser, length + 2);
    bool parsed = csv_parse(&parser, line, length, add, NULL, cells) == length;
    csv_fini(&parser, add, NULL, cells);
    csv_free(&parser);
    return parsed ? 0 : -ENOMEM;
}

int cells_split(struct cells *cells, const char *line, char separator) {
    if (begin(cells, line) < 0)
        return -ENOMEM;
    if (separator != ' ')
        return split_quoted(cells, line, separator);
    for (size_t length; (length = strcspn(line += strspn(line, " \t"), " \t")); line += length)
        add((void *)line, length, cells);
    return 0;
}

int cells_split_unquoted(struct cells *cells, const char *line, char separator) {
    if (begin(cells, line) < 0)
        return -ENOMEM;
    for (const char *end;; line = end + 1) {
        end = strchrnul(line, separator);
        add((void *)line, (size_t)(end - line), cells);
        if (!*end)
            return 0;
    }
}

int cells_split_ruled(struct cells *cells, const char *line, const char *ruler) {
    if (begin(cells, line) < 0)
        return -ENOMEM;
    size_t length = strlen(line);
    for (size_t start = strspn(ruler, " "), end; ruler[start]; start = end + strspn(ruler + end, " ")) {
        end = start + strcspn(ruler + start, " ");
        if (end < length && line[end] != ' ')
            return -EDOM;
        add((void *)(line + (start < length ? start : length)),
            start >= length ? 0 : (end < length ? end : length) - start, cells);
    }
    return 0;
}

void cells_release(struct cells *cells) {
    free(cells->text);
    cells->text = NULL;
    cells->used = cells->count = 0;
}
