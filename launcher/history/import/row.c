/* One row of a log, read by the names of its columns. */
#include "history/import/formats.h"

#include "os/cleanup.h"
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* "Peak RSS" is "peak_rss", but "%cpu" is not "cpu". */
static bool names_match(const char *cell, const char *name) {
    for (;; cell++, name++) {
        while (*cell == ' ' || *cell == '_' || *cell == '-' || *cell == '#')
            cell++;
        name += *name == '_';
        if (tolower((unsigned char)*cell) != tolower((unsigned char)*name))
            return false;
        if (*cell == '\0')
            return true;
    }
}

int column_find(const struct column *columns, const char *name) {
    for (int i = 0; columns[i].name; i++)
        if (names_match(name, columns[i].name))
            return i;
    return -1;
}

static bool is_met(const struct required_column *required, const struct row *row) {
    return !required->first || row_cell(row, required->first) ||
           (required->second && row_cell(row, required->second)) ||
           (required->pair[0] && row_cell(row, required->pair[0]) && row_cell(row, required->pair[1]));
}

size_t row_missing(const struct row *row, const struct row_format *format, char *list, size_t size) {
    const struct required_column *missing[COUNT_OF(format->required)];
    size_t count = 0;
    *list = '\0';
    for (size_t i = 0; i < COUNT_OF(missing); i++)
        if (!is_met(&format->required[i], row))
            missing[count++] = &format->required[i];
    for (size_t i = 0; i < count; i++)
        text_add(list, size, "%s%s", i == 0 ? "" : i + 1 < count ? ", " : " and ", missing[i]->first);
    if (count == 1 && missing[0]->alternatives)
        text_add(list, size, " (or %s)", missing[0]->alternatives);
    return count;
}

static size_t index_of(const struct row *row, const char *column) {
    for (size_t i = 0; row->columns[i].name; i++)
        if (row->columns[i].name == column ||
            (*row->columns[i].name == *column && strcmp(row->columns[i].name, column) == 0))
            return i;
    abort(); /* a format asked for a column that it does not list */
}

void row_set(struct row *row, const char *column, const char *cell) {
    row->cells[index_of(row, column)] = cell;
}

const char *row_cell(const struct row *row, const char *column) {
    return row->cells[index_of(row, column)];
}

const char *row_text(const struct row *row, const char *column) {
    const char *text = row_cell(row, column);
    return text && !value_is_blank(text) ? text : NULL;
}

const char *row_either(const struct row *row, const char *first, const char *second) {
    return row_text(row, first) ? first : second;
}

void row_reject(struct row *row, const char *column, const char *expected) {
    if (!row->bad_column) {
        row->bad_column = column;
        row->expected = expected;
    }
}

double row_number(struct row *row, const char *column) {
    double number = 0;
    if (row_text(row, column) && !value_number(row_cell(row, column), &number))
        row_reject(row, column, "a number like 1234.5");
    return number;
}

double row_size(struct row *row, const char *column, double bare_bytes) {
    double bytes = 0;
    if (row_text(row, column) && !value_size(row_cell(row, column), bare_bytes, &bytes))
        row_reject(row, column, "a size like 1234.5M");
    return bytes;
}

double row_count(struct row *row, const char *column) {
    double count = 0;
    if (row_text(row, column) && !value_size(row_cell(row, column), 1, &count))
        row_reject(row, column, "a number");
    return round(count);
}

double row_duration(struct row *row, const char *column, double bare_sec) {
    double seconds = 0;
    if (row_text(row, column) && !value_duration(row_cell(row, column), bare_sec, &seconds))
        row_reject(row, column, "a duration like 1:30:00");
    return seconds;
}

struct moment row_moment(struct row *row, const char *column) {
    struct moment moment = {0};
    if (row_text(row, column) && !value_moment(row_cell(row, column), &moment))
        row_reject(row, column, "a date like 2024-12-31T23:59:00");
    return moment;
}

struct hr_job row_job(struct row *row) {
    struct hr_job job = {
        .user = row->import->own_user, .extra = row->extra, .extra_capacity = HR_ATTRIBUTE_COUNT};
    for (const struct column *column = row->columns; column->name; column++) {
        if (!column->attribute || !row_text(row, column->name))
            continue;
        enum hr_unit unit = hr_attribute_find(column->attribute)->unit;
        struct hr_attribute attribute = {column->attribute};
        if (unit == HR_UNIT_TEXT)
            attribute.text = row_text(row, column->name);
        else
            attribute.number =
                unit == HR_UNIT_BYTES ? row_size(row, column->name, 1) : row_number(row, column->name);
        hr_job_set(&job, &attribute);
    }
    return job;
}

int row_skip_unreadable(const struct row *row) {
    return import_skip(row->import, row_cell(row, row->bad_column), "%s is not %s", row->bad_column,
                       row->expected);
}
