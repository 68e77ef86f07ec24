/* The words in which a running job's decisions and its end are told. */
#pragma once

#include "history/record.h"
#include "scheduler/request.h"

struct line {
    char text[400];
};

/* `source` is whose ceiling is at stake, and `now_sec` the job's run time so far. */
struct line line_for_change(const struct hr_change *change, const char *source, double now_sec,
                            enum request_syntax syntax);

/* "peak 5.4 GiB (+2.1 GiB cache), 3.8 cores" */
struct line line_for_usage(const struct record *record);

/* Appends to a line, cutting off what does not fit. */
void line_add(struct line *line, const char *format, ...) __attribute__((format(printf, 2, 3)));
