/* How much page cache a job reuses, and whether it stalls for want of it: that is, whether it keeps reading
 * back from disk what it was just made to give up. docs/internals/monitoring.md has the rules. */
#pragma once

#include "job/probe/counters.h"
#include "job/probe/file_use.h"
#include "job/probe/tree.h"

/* Less cache than this fits in the margin of any request, and is about what a program's libraries take. */
#define NOTABLE_CACHE_BYTES (16 * MIB)

/* Starts as {0}, but for the first two. */
struct reuse {
    uint64_t input_bytes; /* of the files that the job's command names */
    bool sees_every_end;  /* the supervisor waits for the job's processes, and so gets the counts of all */
    struct file_use files;
    struct process_io io, most_io; /* the job's, at the latest walk and at its highest */
    double walked_sec;             /* on the monotonic clock */
    double wait_sec;               /* from then until another look would tell most; 0 if none would */
    uint64_t looked_bytes;         /* how much it had read and written by the latest look at its open files */
    uint64_t mapped_bytes;         /* over its processes, at the latest look at their mappings */
    bool is_mapping;               /* that had changed */
    uint64_t small_read_bytes;     /* the pages that many small reads would have taken from a disk */
    uint64_t cache_bytes, active_bytes; /* the most that its cgroup has held */
    int active_lists_tell;              /* 1 or -1 once that is known */
};

struct reuse_figure {
    uint64_t bytes;
    bool is_measured; /* otherwise the job did what no look saw, and `bytes` is the most that can have been */
};

/* After each walk over the job's processes. It costs nothing unless they have read, written or mapped. */
void reuse_follow_processes(struct reuse *reuse, const struct tree *tree, double now_sec);

/* After each reading of its cgroup. */
void reuse_follow_cgroup(struct reuse *reuse, uint64_t cache_bytes, uint64_t active_bytes);

/* The cache that the job has been seen to reuse. */
uint64_t reuse_seen_bytes(const struct reuse *reuse);

/* `unseen_mapped_bytes` is what processes had mapped that ended between two looks. */
struct reuse_figure reuse_figure(const struct reuse *reuse, uint64_t unseen_mapped_bytes);

/* The job's totals, counted from its start. */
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
