/* Runs held in memory. Those of a trace are in the order in which they were submitted. */
#pragma once

#include "history/record.h"
#include "text/message.h"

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
