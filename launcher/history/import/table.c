/* Files with a header line and then one row on each line. Cells are separated by bars, tabs, commas,
 * semicolons or spaces, or lie in columns of fixed width. The names in the header tell whose table it is. */
#include "history/import/formats.h"

#include "os/cleanup.h"
#include "text/hash.h"
#include <csv.h>
#include <ctype.h>
#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define CELLS_MAX 512

/* One line, cut into trimmed cells. */
struct cells {
    char *text; /* the cells one after another, each with its NUL */
    size_t used;
    char *at[CELLS_MAX];
    size_t count; /* may be more than CELLS_MAX, which are all that are kept */
};

/* Which texts each column has held in rows that needed no guess, as a Bloom filter. */
struct seen_cells {
    uint8_t bits[1 << 15];
};

static int begin(struct cells *cells, const char *line) {
    free(cells->text);
    cells->used = cells->count = 0;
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

/* A space as the separator stands for any run of blanks. With any other, cells may be quoted as in CSV. */
static int cells_split(struct cells *cells, const char *line, char separator) {
    if (begin(cells, line) < 0)
        return -ENOMEM;
    if (separator != ' ')
        return split_quoted(cells, line, separator);
    for (size_t length; (length = strcspn(line += strspn(line, " \t"), " \t")); line += length)
        add((void *)line, length, cells);
    return 0;
}

static int cells_split_unquoted(struct cells *cells, const char *line, char separator) {
    if (begin(cells, line) < 0)
        return -ENOMEM;
    for (const char *end;; line = end + 1) {
        end = strchrnul(line, separator);
        add((void *)line, (size_t)(end - line), cells);
        if (!*end)
            return 0;
    }
}

/* Cuts at the gaps of a ruler such as "------ ----". Fails with -EDOM if the line does not have those gaps.
 */
static int cells_split_ruled(struct cells *cells, const char *line, const char *ruler) {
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

#define MAX_SURPLUS 64
#define IMPOSSIBLE (-10000)

/* sacct does not quote, so free text may hold the separator. Such a row is fitted to its header by joining
 * cells. */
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

/* Joins cells until there are `width`, one for each of `columns` (NULL where unknown). False if no way fits.
 */
static bool align_cells(struct cells *cells, const struct column *const *columns, size_t width,
                        char separator, struct seen_cells *seen) {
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
};

static void table_release(struct table_reader *table) {
    free(table->ruler);
    free(table->cells.text);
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

/* Prose and a pasted command may also name columns, but most of their words are not column names. */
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
    return header->format->read_row(&row);
}

static int read_line(void *context, char *line) {
    struct table_reader *table = context;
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
        header->format->lose_row(table->import, line);
    return import_skip(table->import, NULL, "the columns do not match the header");
}

int table_read(struct import *import, char *header) {
    CLEANUP(table_release) struct table_reader table = {import};
    struct header_match found;
    int result = find_header(&table, header, &found);
    if (result < 0 || !found.format)
        return result < 0 ? result : 1;
    import->format = found.format->title;
    if ((result = use_header(&table, &found)) < 0)
        return result;
    import_fail_for_memory(import); /* the text for any -ENOMEM below; other errors replace it */
    result = import_each_line(import, NULL, read_line, &table);
    return result == 0 && found.format->finish ? found.format->finish(import) : result;
}
