#include "history/import/table.h"

#include "history/import/align.h"
#include "os/cleanup.h"
#include <ctype.h>
#include <errno.h>
#include <string.h>

#define LEAST_KNOWN_COLUMNS 2
#define MAX_HEADER_BYTES 16384

struct header_match {
    const struct row_format *format;
    char separator;
    size_t width, known_count;
    const struct column *columns[CELLS_MAX]; /* in the file's order; NULL for one that the format lacks */
    bool is_present[ROW_MAX_COLUMNS];
};

struct table_reader {
    struct import *import;
    struct header_match header;
    char *ruler;
    struct cells cells;
    struct seen_cells seen;
    void *state;
};

static void table_release(struct table_reader *table) {
    free(table->ruler);
    free(table->state);
    cells_release(&table->cells);
}

static struct header_match match_header(const struct cells *cells, const struct row_format *format,
                                        char separator) {
    struct header_match header = {format, separator, cells->count};
    for (size_t i = 0; i < cells->count && cells->count <= CELLS_MAX; i++) {
        int column = column_find(format->columns, cells->at[i]);
        header.columns[i] = column < 0 || header.is_present[column] ? NULL : &format->columns[column];
        if (header.columns[i]) {
            header.is_present[column] = true;
            header.known_count++;
        }
    }
    return header;
}

/* Prose and a pasted command also name columns, but among more words that are none. */
static bool is_plausible(const struct header_match *header, const struct cells *cells) {
    if (header->known_count < LEAST_KNOWN_COLUMNS)
        return false;
    for (size_t i = 0; i < cells->count; i++)
        if (strpbrk(cells->at[i], "=$") || strstr(cells->at[i], "sacct") ||
            strstr(cells->at[i], "condor_history"))
            return false;
    return header->separator != ' ' || 3 * header->known_count >= header->width || header->known_count > 8;
}

static int find_header(struct table_reader *table, const char *line, struct header_match *best) {
    static const struct row_format *const formats[] = {&sacct_format, &nextflow_format, &snakemake_format,
                                                       &condor_format};
    *best = (struct header_match){0};
    for (const char *separator = "|\t,; "; *separator && strlen(line) < MAX_HEADER_BYTES; separator++) {
        if (cells_split(&table->cells, line, *separator) < 0)
            return import_fail_for_memory(table->import);
        for (size_t i = 0; i < COUNT_OF(formats); i++) {
            struct header_match header = match_header(&table->cells, formats[i], *separator);
            if (header.known_count > best->known_count && is_plausible(&header, &table->cells))
                *best = header;
        }
    }
    return 0;
}

static int use_header(struct table_reader *table, const struct header_match *header) {
    const struct row_format *format = header->format;
    struct row row = {table->import, format->columns};
    char missing[128];
    table->header = *header;
    free(table->ruler);
    table->ruler = NULL;
    for (size_t i = 0; i < ROW_MAX_COLUMNS; i++)
        row.cells[i] = header->is_present[i] ? "" : NULL;
    return row_missing(&row, format, missing, sizeof missing) == 0
               ? 0
               : lines_refuse(table->import->lines, table->import->error, "this %s lacks %s: %s",
                              format->title, missing, format->how_to_export);
}

static bool starts_like_header(const struct table_reader *table) {
    const struct header_match *header = &table->header;
    size_t first_known = 0;
    while (!header->columns[first_known])
        first_known++;
    for (size_t i = 0; i < table->cells.count && (i < 3 || i <= first_known); i++)
        if (isalpha((unsigned char)*table->cells.at[i]) &&
            column_find(header->format->columns, table->cells.at[i]) >= 0)
            return true;
    return false;
}

static int split_row(struct table_reader *table, const char *line) {
    if (table->ruler)
        return cells_split_ruled(&table->cells, line, table->ruler);
    int result = cells_split(&table->cells, line, table->header.separator);
    /* sacct does not quote, so a name may start with a quote that never closes. */
    if (result == 0 && table->header.separator == '|' && table->cells.count < table->header.width)
        return cells_split_unquoted(&table->cells, line, '|');
    return result;
}

/* Files are often several exports end to end. Returns 1 if the line is a header, which now applies. */
static int follow_header(struct table_reader *table, const char *line) {
    struct header_match header;
    int result = find_header(table, line, &header);
    if (result < 0)
        return result;
    if (header.format != table->header.format)
        return split_row(table, line) == -ENOMEM ? -ENOMEM : 0;
    return use_header(table, &header) < 0 ? -EINVAL : 1;
}

static int read_row(struct table_reader *table) {
    const struct header_match *header = &table->header;
    struct row row = {table->import, header->format->columns};
    for (size_t i = 0; i < header->width; i++)
        if (header->columns[i])
            row.cells[header->columns[i] - row.columns] = table->cells.at[i];
    return header->format->read_row(&row, table->state);
}

static int read_line(struct table_reader *table, const char *line) {
    if (line[strspn(line, " \t|,;\"`")] == '\0' || strncmp(line, "# ", 2) == 0)
        return 0;
    if (line[strspn(line, "- ")] == '\0') {
        free(table->ruler);
        table->ruler = table->header.separator == ' ' ? strdup(line) : NULL;
        return table->ruler || table->header.separator != ' ' ? 0 : -ENOMEM;
    }
    int split = split_row(table, line);
    if (split == -ENOMEM)
        return split;
    int result = split < 0 || starts_like_header(table) ? follow_header(table, line) : 0;
    if (result != 0)
        return result < 0 ? result : 0;
    const struct header_match *header = &table->header;
    if (split == 0 &&
        align_cells(&table->cells, header->columns, header->width, header->separator, &table->seen))
        return read_row(table);
    if (header->format->lose_row)
        header->format->lose_row(line, table->state);
    return import_skip(table->import, NULL, "the columns do not match the header");
}

static int read_rows(struct table_reader *table) {
    struct import *import = table->import;
    const struct row_format *format = table->header.format;
    int result;
    import_fail_for_memory(import); /* the text for any -ENOMEM below; other errors replace it */
    if (!(table->state = calloc(1, format->state_size + 1)))
        return -ENOMEM;
    for (char *line; (result = import_next_line(import, &line)) > 0;)
        if ((result = read_line(table, line)) < 0)
            break;
    return result == 0 && format->finish ? format->finish(import, table->state) : result;
}

int table_read(struct import *import, char *header) {
    CLEANUP(table_release) struct table_reader table = {import};
    struct header_match found;
    int result = find_header(&table, header, &found);
    if (result < 0 || !found.format)
        return result < 0 ? result : 1;
    import->format = found.format->title;
    result = use_header(&table, &found);
    return result < 0 ? result : read_rows(&table);
}
