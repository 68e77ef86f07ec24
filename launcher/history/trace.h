/* The trace format: one JSON object a job, one a line, plain or gzip. */
#pragma once

#include "history/record.h"
#include "text/lines.h"
#include "text/message.h"
#include <stdio.h>

int trace_write(FILE *stream, const struct record *record);

/* Visits each job of a trace file; "-" is stdin. Stops at the first bad line, and names it. */
int trace_read(const char *path, record_visitor *visit, void *context, struct error *error);
int trace_read_line(struct lines *lines, char *line, record_visitor *visit, void *context,
                    struct error *error);
