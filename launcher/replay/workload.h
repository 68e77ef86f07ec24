/* The jobs of a trace, held in memory in the order in which they were submitted. */
#pragma once

#include "text/message.h"
#include <headroom/run.h>

struct workload {
    struct hr_run **runs;
    size_t count, room;
};

int workload_read(struct workload *workload, const char *path, struct error *error);
void workload_clear(struct workload *workload);

/* When a job was submitted, or else started. */
double workload_arrival_sec(const struct hr_run *run);
