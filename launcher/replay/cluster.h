/* Runs a site's jobs through a simulated cluster, packed by what their owners asked for or by their bookings.
 * docs/internals/scores.md has the rules. */
#pragma once

#include "replay/engine.h"
#include <headroom/booking.h>
#include <stdio.h>

#define CLUSTER_MAX_NODES 10000

struct cluster_shape {
    size_t nodes;
    double cores; /* of each node, like its memory */
    uint64_t bytes;
};

/* Reads "NODES,CORES,MEMORY". */
int cluster_parse(const char *text, struct cluster_shape *shape, struct error *error);

struct cluster_job {
    const struct hr_run *run;
    double cores;
    struct hr_booking booking;
};

/* The jobs that the cluster can run. Set `shape`, and leave the rest 0. */
struct cluster_log {
    struct cluster_shape shape;
    struct cluster_job *jobs;
    size_t count, left_out;
};

int cluster_log_add(struct cluster_log *log, const struct replayed *job);
void cluster_log_release(struct cluster_log *log);

/* Runs the log in all four ways, and says what booking would gain. */
int cluster_print(FILE *stream, struct cluster_log *log);

/* For the report. The first keeps at least the latest `most` of the runs that it is given in any order. The
 * second replays them, and returns what cluster_print says for free(), or NULL if memory runs out. */
int cluster_keep_run(struct workload *runs, const struct record *record, size_t most);
char *cluster_describe_gain(struct workload *runs, const struct cluster_shape *shape);
