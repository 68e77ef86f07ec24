/* Files that name each value: a JSON object a line, or blocks with a key and its value on each line. */
#include "history/import/formats.h"

#include "text/json.h"
#include <ctype.h>
#include <errno.h>
#include <string.h>

#define MAX_OBJECT_BYTES (1 << 20)

/* The values of one job, or of the end of one and the start of the next. */
struct keyed_reader {
    struct import *import;
    const struct row_format *format;
    char *values[ROW_MAX_COLUMNS];
    size_t lines[ROW_MAX_COLUMNS];
    size_t last_line, widest_gap, line_after_gap;
};

static void keyed_release(struct keyed_reader *reader) {
    for (size_t i = 0; i < ROW_MAX_COLUMNS; i++)
        free(reader->values[i]);
}

/* Makes a row of the values from before a line, and keeps the others. */
static int end_row(struct keyed_reader *reader, size_t line) {
    struct row row = {reader->import, reader->format->columns};
    char missing[128];
    size_t count = 0;
    for (size_t i = 0; i < ROW_MAX_COLUMNS; i++)
        count += (row.cells[i] = reader->lines[i] < line ? reader->values[i] : NULL) != NULL;
    int result = count == 0 ? 0
                 : row_missing(&row, reader->format, missing, sizeof missing) > 0
                     ? import_skip(reader->import, NULL, "the record lacks %s", missing)
                     : reader->format->read_row(&row);
    for (size_t i = 0; i < ROW_MAX_COLUMNS; i++) {
        if (row.cells[i]) {
            free(reader->values[i]);
            reader->values[i] = NULL;
        }
    }
    reader->widest_gap = 0;
    return result;
}

/* Takes `value`. */
static int set_value(struct keyed_reader *reader, int column, char *value) {
    free(reader->values[column]);
    reader->values[column] = value;
    reader->lines[column] = lines_number(reader->import->lines);
    return value ? 0 : import_fail_for_memory(reader->import);
}

static json_t *parse_object(char *line) {
    json_error_t cause;
    line += strspn(line, " \t");
    return *line == '{' && strlen(line) <= MAX_OBJECT_BYTES ? json_parse_line(line, &cause) : NULL;
}

/* Grid Engine nests what a job used in groups below "usage". */
static int take_members(struct keyed_reader *reader, json_t *object, bool has_groups) {
    json_t *value;
    const char *key;
    json_object_foreach (object, key, value) {
        int column = column_find(reader->format->columns, key), result = 0;
        if (column >= 0)
            result = set_value(reader, column,
                               json_is_string(value) ? strdup(json_string_value(value))
                                                     : json_dumps(value, JSON_ENCODE_ANY));
        else if (reader->format == &qacct_format && (has_groups || strcmp(key, "usage") == 0))
            result = take_members(reader, value, !has_groups);
        if (result < 0)
            return result;
    }
    return 0;
}

static int read_object(void *context, char *line) {
    struct keyed_reader *reader = context;
    AUTO_JSON json_t *object = parse_object(line);
    if (!object)
        return import_skip(reader->import, line, "it is not one JSON object on one line");
    int result = take_members(reader, object, false);
    return result < 0 ? result : end_row(reader, SIZE_MAX);
}

int keyed_read_objects(struct import *import, char *line) {
    CLEANUP(keyed_release) struct keyed_reader reader = {import};
    AUTO_JSON json_t *object = parse_object(line);
    if (json_object_get(object, "ClusterId"))
        reader.format = &condor_format;
    else if (!json_object_get(object, "id") && json_object_get(object, "job_number"))
        reader.format = &qacct_format;
    else if (!json_object_get(object, "id") &&
             (json_object_get(object, "s") || json_object_get(object, "h:m:s")))
        reader.format = &snakemake_format;
    else
        return 1;
    import->format = reader.format == &qacct_format ? "Grid Engine accounting file" : reader.format->title;
    return import_each_line(import, line, read_object, &reader);
}

enum { UNKNOWN_KEY = -1, NO_PAIR = -2 };

/* `KEY VALUE`, `KEY = VALUE` or `"KEY": VALUE,`. Returns the key's column, UNKNOWN_KEY or NO_PAIR. */
static int find_pair(const struct row_format *format, const char *line, const char **value) {
    char key[64];
    line += strspn(line, " \t");
    line += *line == '"';
    size_t length = 0;
    while (isalnum((unsigned char)line[length]) || line[length] == '_' || line[length] == '.')
        length++;
    const char *rest = line + length + strspn(line + length, "\" \t");
    bool has_sign = *rest == '=' || (*rest == ':' && line[length] == '"');
    if (!isalpha((unsigned char)*line) || has_sign != (format == &condor_format))
        return NO_PAIR;
    *value = has_sign ? rest + 1 + strspn(rest + 1, " \t") : line + length + strspn(line + length, " \t");
    snprintf(key, sizeof key, "%.*s", (int)length, line);
    return column_find(format->columns, key);
}

static char *copy_value(const char *value, bool may_be_quoted) {
    size_t length = strlen(value);
    while (length > 0 &&
           (isblank((unsigned char)value[length - 1]) || (may_be_quoted && value[length - 1] == ',')))
        length--;
    if (!may_be_quoted || length < 2 || *value != '"')
        return strndup(value, length);
    AUTO_JSON json_t *text = json_loadb(value, length, JSON_DECODE_ANY, NULL);
    return text ? strdup(json_string_value(text)) : strndup(value + 1, length - 2);
}

/* A line between jobs, such as "=====", or the brackets of JSON. */
static bool is_separator(const char *line) {
    line += strspn(line, " \t");
    return strncmp(line, "====", 4) == 0 || strncmp(line, "***", 3) == 0 ||
           (strchr("[]{},", *line) && !line[strspn(line, "[]{}, \t")]);
}

/* A blank line ends a ClassAd, but copied files gain and lose blank lines. So a new job is noticed when a key
 * comes again, and it is taken to have begun after the longest run of blank lines before that. */
static int read_pair(void *context, char *line) {
    struct keyed_reader *reader = context;
    size_t number = lines_number(reader->import->lines), gap = number - reader->last_line - 1;
    const char *value;
    if (gap > 0 && gap >= reader->widest_gap && reader->last_line > 0) {
        reader->widest_gap = gap;
        reader->line_after_gap = number;
    }
    reader->last_line = number;
    if (is_separator(line))
        return end_row(reader, SIZE_MAX);
    int column = find_pair(reader->format, line, &value), result = 0;
    if (column < 0) /* qacct ends with a line of totals */
        return column == UNKNOWN_KEY || !line[strspn(line, "0123456789. \t")]
                   ? 0
                   : import_skip(reader->import, line, "it is not a key and its value");
    if (reader->values[column])
        result = end_row(reader, reader->widest_gap > 0 && reader->lines[column] < reader->line_after_gap
                                     ? reader->line_after_gap
                                     : SIZE_MAX);
    return result < 0 ? result
                      : set_value(reader, column, copy_value(value, reader->format == &condor_format));
}

int keyed_read_blocks(struct import *import, char *line) {
    CLEANUP(keyed_release) struct keyed_reader reader = {import};
    const char *value;
    /* The "exit_code" of an indented trace must not pass for HTCondor's "ExitCode". */
    if (find_pair(&condor_format, line, &value) >= 0 && !strstr(line, "\"exit_"))
        reader.format = &condor_format;
    else if (find_pair(&qacct_format, line, &value) == column_find(qacct_format.columns, "qname"))
        reader.format = &qacct_format;
    else
        return 1;
    import->format = reader.format->title;
    int result = import_each_line(import, line, read_pair, &reader);
    return result < 0 ? result : end_row(&reader, SIZE_MAX);
}
