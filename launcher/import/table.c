#include "import/table.h"

#include "import/cells.h"
#include "os/cleanup.h"
#include <ctype.h>
#include <errno.h>
#include <string.h>

#define NO_BREAK_SPACE "\xc2\xa0"
#define LEAST_KNOWN_COLUMNS 2
#define MAX_HEADER_BYTES 16384

struct header_match {
    const struct table_format *format;
    char separator;
    size_t width, known_count;
    int positions[ROW_MAX_COLUMNS]; /* of the format's columns in the file; -1 if absent */
};

struct table_reader {
    struct import *import;
    struct header_match header;
    char *ruler;
    struct cells cells;
    void *state;
};

static void table_release(struct table_reader *table) {
    free(table->ruler);
    free(table->state);
    cells_release(&table->cells);
}

/* "Peak RSS" is "peak_rss", but "%cpu" is not "cpu". */
static bool names_match(const char *cell, const char *name) {
    for (;; cell++, name++) {
        cell += strspn(cell, " _-#");
        name += strspn(name, " _-#");
        if (tolower((unsigned char)*cell) != tolower((unsigned char)*name))
            return false;
        if (*cell == '\0')
            return true;
    }
}

static struct header_match match_header(const struct cells *cells, const struct table_format *format,
                                        char separator) {
    struct header_match header = {format, separator, cells->count};
    for (size_t column = 0; format->columns[column].name; column++) {
        header.positions[column] = -1;
        for (size_t i = 0; i < cells->count && cells->count <= CELLS_MAX; i++) {
            if (!names_match(cells->at[i], format->columns[column].name))
                continue;
            header.known_count += header.positions[column] < 0;
            if (header.positions[column] < 0)
                header.positions[column] = (int)i;
        }
    }
    return header;
}

/* Prose and a pasted command also name columns, but among more words that are none. */
static bool is_plausible(const struct header_match *header, const struct cells *cells) {
    if (header->known_count < LEAST_KNOWN_COLUMNS)
        return false;
    for (size_t i = 0; i < cells->count; i++)
        if (strpbrk(cells->at[i], "=$") || strstr(cells->at[i], "sacct"))
            return false;
    return header->separator != ' ' || 3 * header->known_count >= header->width || header->known_count > 8;
}

static int find_header(struct table_reader *table, const char *line, struct header_match *best) {
    static const struct table_format *const formats[] = {&sacct_format, &nextflow_format, &snakemake_format};
    *best = (struct header_match){0};
    for (const char *separator = "|\t,; "; *separator && strlen(line) < MAX_HEADER_BYTES; separator++) {
        if (cells_split(&table->cells, line, *separator) < 0)
            return error_errno(table->import->error, -ENOMEM, "cannot read %s",
                               lines_path(table->import->lines));
        for (size_t i = 0; i < COUNT_OF(formats); i++) {
            struct header_match header = match_header(&table->cells, formats[i], *separator);
            if (header.known_count > best->known_count && is_plausible(&header, &table->cells))
                *best = header;
        }
    }
    return 0;
}

/* How many extra cells each of two free-text columns is taken to span, because its text holds the separator.
 */
struct overflow {
    int positions[2];
    size_t extra[2];
};

static size_t shifted(const struct overflow *overflow, int position) {
    size_t index = (size_t)position;
    for (int i = 0; i < 2; i++)
        index += overflow->positions[i] < position ? overflow->extra[i] : 0;
    return index;
}

/* Without an overflow it gives the header itself: an empty cell for each column that there is. */
static struct row make_row(const struct table_reader *table, const struct overflow *overflow) {
    const struct header_match *header = &table->header;
    struct row row = {table->import, header->format->columns};
    for (size_t column = 0; header->format->columns[column].name; column++)
        if (header->positions[column] >= 0)
            row.cells[column] = overflow ? table->cells.at[shifted(overflow, header->positions[column])] : "";
    return row;
}

static bool is_met(const struct required_column *required, const struct row *header) {
    return !required->first || row_cell(header, required->first) ||
           (required->second && row_cell(header, required->second)) ||
           (required->pair[0] && row_cell(header, required->pair[0]) && row_cell(header, required->pair[1]));
}

static int use_header(struct table_reader *table, const struct header_match *header) {
    const struct table_format *format = header->format;
    const struct required_column *missing[COUNT_OF(format->required)];
    size_t count = 0;
    char list[128] = "";
    table->header = *header;
    free(table->ruler);
    table->ruler = NULL;
    struct row row = make_row(table, NULL);
    for (size_t i = 0; i < COUNT_OF(missing); i++)
        if (!is_met(&format->required[i], &row))
            missing[count++] = &format->required[i];
    for (size_t i = 0; i < count; i++)
        TEXT_ADD(list, "%s%s", i == 0 ? "" : i + 1 < count ? ", " : " and ", missing[i]->first);
    if (count == 1 && missing[0]->alternatives)
        TEXT_ADD(list, " (or %s)", missing[0]->alternatives);
    return count == 0 ? 0
                      : lines_refuse(table->import->lines, table->import->error, "this %s lacks %s: %s",
                                     format->title, list, format->how_to_export);
}

static bool starts_like_header(const struct table_reader *table) {
    const struct header_match *header = &table->header;
    size_t matches = 0;
    for (size_t i = 0; i < table->cells.count && i < 3; i++)
        for (size_t column = 0;
             isalpha((unsigned char)*table->cells.at[i]) && header->format->columns[column].name; column++)
            matches += names_match(table->cells.at[i], header->format->columns[column].name);
    for (size_t column = 0; matches == 0 && header->format->columns[column].name; column++)
        if (header->positions[column] >= 0 && (size_t)header->positions[column] < table->cells.count)
            return names_match(table->cells.at[header->positions[column]],
                               header->format->columns[column].name);
    return matches > 0;
}

static int split_row(struct table_reader *table, const char *line) {
    if (table->ruler)
        return cells_split_ruled(&table->cells, line, table->ruler);
    return cells_split(&table->cells, line, table->header.separator);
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

/* Tries the first free-text column alone, and then shares the surplus with each of the others. */
static bool find_overflow(struct table_reader *table, size_t surplus, struct overflow *overflow) {
    const struct header_match *header = &table->header;
    for (size_t other = 0; other < header->format->free_text_count; other++) {
        for (size_t share = other > 0; share <= (other > 0 ? surplus : 0); share++) {
            *overflow =
                (struct overflow){{header->positions[0], header->positions[other]}, {surplus - share, share}};
            if ((overflow->positions[0] < 0 && share < surplus) || overflow->positions[1] < 0)
                continue;
            struct row row = make_row(table, overflow);
            if (header->format->is_aligned(&row))
                return true;
        }
    }
    return false;
}

static bool fit_to_header(struct table_reader *table, struct overflow *overflow) {
    struct cells *cells = &table->cells;
    size_t width = table->header.width;
    if (cells->count > CELLS_MAX || cells->count <= width)
        return cells->count == width;
    if (find_overflow(table, cells->count - width, overflow)) {
        for (size_t i = 1; i <= overflow->extra[0]; i++)
            cells->at[shifted(overflow, overflow->positions[0]) + i][-1] = table->header.separator;
        return true;
    }
    *overflow = (struct overflow){0};
    while (cells->count > width && *cells->at[cells->count - 1] == '\0')
        cells->count--;
    return cells->count == width;
}

/* A table copied from a web page has no-break spaces for spaces. */
static char *with_plain_spaces(char *line) {
    char *to = strstr(line, NO_BREAK_SPACE);
    for (const char *from = to; from && (*to = *from); to++, from++) {
        if (strncmp(from, NO_BREAK_SPACE, 2) == 0) {
            *to = ' ';
            from++;
        }
    }
    return line;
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
    struct overflow overflow = {0};
    if (split < 0 || !fit_to_header(table, &overflow))
        return import_skip(table->import, NULL, "the columns do not match the header");
    struct row row = make_row(table, &overflow);
    return table->header.format->read_row(&row, table->state);
}

static int read_rows(struct table_reader *table) {
    struct import *import = table->import;
    const struct table_format *format = table->header.format;
    int result;
    error_errno(import->error, -ENOMEM, "cannot read %s",
                lines_path(import->lines)); /* unless worse happens */
    if (!(table->state = calloc(1, format->state_size + 1)))
        return -ENOMEM;
    for (char *line; (result = lines_next(import->lines, &line, import->error)) > 0;)
        if ((result = read_line(table, with_plain_spaces(line))) < 0)
            break;
    return result == 0 && format->finish ? format->finish(import, table->state) : result;
}

int table_read(struct import *import, char *header) {
    CLEANUP(table_release) struct table_reader table = {import};
    struct header_match found;
    int result = find_header(&table, with_plain_spaces(header), &found);
    if (result < 0 || !found.format)
        return result < 0 ? result : 1;
    import->format = found.format->title;
    result = use_header(&table, &found);
    return result < 0 ? result : read_rows(&table);
}
