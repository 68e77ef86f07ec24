/* Runs a site's jobs through a simulated cluster, packed by what their owners asked for or by their bookings.
 * docs/replay.md has the rules. */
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

struct cluster_terms {
    bool books;
    bool is_full; /* every job waits from the start, in place of arriving when it was submitted */
};

struct cluster_result {
    double wait_sec;                 /* in the queue, on average */
    double busy_cores, booked_bytes; /* on average, until the last job has joined the queue */
    double work_core_sec, held_core_sec;
    size_t topped_up, delayed; /* the latter had to wait on their nodes before they began */
};

/* Puts the log in order of arrival. Returns 0 or -ENOMEM. */
int cluster_simulate(struct cluster_log *log, struct cluster_terms terms, struct cluster_result *result);

/* Runs the log in all four ways, and says what booking would gain. */
int cluster_print(FILE *stream, struct cluster_log *log);
