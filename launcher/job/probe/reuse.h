/* A job's use of files and of the page cache. */
#pragma once

#include "job/probe/counters.h"
#include "os/process.h"
#include "text/units.h"
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* file_use.c */

/* A smaller file fits in the margin of any request. Many of them together show in a job's totals. */
#define LARGE_FILE_BYTES (4 * MIB)

/* The disk gives a whole page for the smallest read. */
#define LEAST_READ_BYTES (4 * KIB)

struct used_file {
    uint64_t inode, size_bytes;
    bool is_in_tmpfs;
    bool is_streamed; /* it was only written, or its position moved forward between two looks */
    bool is_reread;
    /* The latest look at a process that could read it. */
    uint64_t look, position_bytes;
    pid_t reader;
    struct process_io reader_io;
    uint64_t unplaced_bytes; /* read while its position stood still, as by pread */
    uint64_t resident_bytes; /* the most that was seen mapped */
    bool is_being_mapped;    /* `resident_bytes` was still rising at the last look */
};

/* Starts as {0}. */
struct file_use {
    struct used_file *files;
    size_t count;
    uint64_t look;      /* counts the looks at the job; the caller adds one as each begins */
    double looks_left;  /* until a file that is being read ends, at the pace of the latest look */
    bool reads_pipes;   /* some process was seen with a pipe to read from, and no file */
    bool reads_devices; /* likewise with a device such as /dev/zero */
};

/* Sizes of the files that were seen. */
struct file_totals {
    uint64_t all_bytes;
    uint64_t judged_bytes; /* of those that are known to be streamed, reread or mapped */
    uint64_t reread_bytes;
    uint64_t mapped_bytes, resident_bytes; /* of mapped files, and the part of them that is used */
};

void file_use_destroy(struct file_use *use);

/* Notes the files that a process has open, and those that it has mapped. Children must come before their
 * parents. */
void file_use_note_open(struct file_use *use, const struct process_use *process);
void file_use_note_mapped(struct file_use *use, const struct process_use *process);

struct file_totals file_use_totals(const struct file_use *use);

/* reuse.c */

/* Less cache than this fits in the margin of any request, and is about what a program's libraries take. */
#define NOTABLE_CACHE_BYTES (16 * MIB)

/* Starts as {0}, and the caller sets the first two fields. */
struct reuse {
    uint64_t input_bytes; /* of the files that the job's command names */
    bool sees_every_end;  /* the supervisor waits for the job's processes, and so gets the counts of all */
    struct file_use files;
    struct process_io io, most_io; /* the job's, at the latest walk and at its highest */
    double walked_sec;             /* on the monotonic clock */
    double wait_sec;               /* from then until another look would tell most; 0 if none would */
    uint64_t looked_bytes;         /* how much it had read and written by the latest look at its open files */
    uint64_t mapped_bytes;         /* over its processes, at the latest look at their mappings */
    bool is_mapping;               /* `mapped_bytes` had changed at that look */
    uint64_t small_read_bytes;     /* the pages that many small reads would have taken from a disk */
    uint64_t cache_bytes, active_bytes; /* the most that its cgroup has held */
    int active_lists_tell;              /* whether active pages are reused ones: 1 or -1 once that is known */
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
    bool counts_refaults; /* the kernel does */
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
