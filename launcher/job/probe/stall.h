/* Whether a job keeps reading back from disk the cache that it was just made to give up. */
#pragma once

#include "job/probe/reuse.h"

/* The job's, counted from its start. */
struct stall_sample {
    double t_sec, cpu_sec;
    uint64_t cache_bytes;
    bool counts_refaults; /* its kernel does */
    uint64_t refaulted_bytes;
};

/* Starts as {0}. */
struct stall {
    struct stall_sample mark;
    double since_sec; /* the first of the samples in a row that looked so; 0 if the latest did not */
};

/* Returns whether the stall has now lasted long enough to be sure of. */
bool stall_follow(struct stall *stall, struct stall_sample now, const struct reuse *reuse);

/* How soon the next sample is wanted; 0 if any time will do. */
double stall_wait_sec(const struct stall *stall);
