/* The trace format, which has one JSON object for each job on a line of its own, and runs held in memory. */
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

/* workload.c */

/* Runs held in memory. Those of a trace are in the order in which they were submitted. */
struct workload {
    struct hr_run **runs;
    size_t count;
};

/* A record_visitor that adds a copy at the end of a workload. */
int workload_add(const struct record *record, void *context);

int workload_read(struct workload *workload, const char *path, struct error *error);
void workload_sort(struct workload *workload); /* by arrival */
void workload_clear(struct workload *workload);

/* What a run of a workload printed. The pieces' texts lie end to end. */
struct printed {
    const struct hr_output *pieces;
    size_t count;
};

const struct printed *workload_printed(const struct hr_run *run);

/* When a job was submitted, or else started. */
double workload_arrival_sec(const struct hr_run *run);

/* For a run of a workload: what it requested, as ceilings, and its recorded ceilings on further resources. */
struct hr_limits workload_limits(const struct hr_run *run);
