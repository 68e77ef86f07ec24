#include "import/table.h"

const char *row_text(const struct row *row, int column) {
    const char *text = row->cells[column];
    return text && !value_is_blank(text) ? text : NULL;
}

void row_reject(struct row *row, int column, const char *expected) {
    if (row->unreadable < 0) {
        row->unreadable = column;
        row->expected = expected;
    }
}

double row_number(struct row *row, int column) {
    double number = 0;
    if (row_text(row, column) && !value_number(row->cells[column], &number))
        row_reject(row, column, "a number like 1234.5");
    return number;
}

double row_size(struct row *row, int column, double bare_bytes) {
    double bytes = 0;
    if (row_text(row, column) && !value_size(row->cells[column], bare_bytes, &bytes))
        row_reject(row, column, "a size like 1234.5M");
    return bytes;
}

double row_duration(struct row *row, int column, double bare_sec) {
    double seconds = 0;
    if (row_text(row, column) && !value_duration(row->cells[column], bare_sec, &seconds))
        row_reject(row, column, "a duration like 1:30:00");
    return seconds;
}

struct moment row_moment(struct row *row, int column) {
    struct moment moment = {0};
    if (row_text(row, column) && !value_moment(row->cells[column], &moment))
        row_reject(row, column, "a date like 2024-12-31T23:59:00");
    return moment;
}

int row_skip_unreadable(const struct row *row) {
    return import_skip(row->import, row->cells[row->unreadable], "%s is not %s",
                       row->format->columns[row->unreadable], row->expected);
}
