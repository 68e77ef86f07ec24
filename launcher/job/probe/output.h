/* Reads what a job appends to its stdout and stderr where they are regular files, to the logs that it opens,
 * and to a log that its user names. A file is open only while it is read: a descriptor that stayed open would
 * keep a deleted file's space, and its folder on NFS, from the job. */
#pragma once

#include "job/probe/probe.h"
#include <headroom/output.h>

#define MAX_OTHER_WRITERS 16

/* For telling whether a process outside the job may have written a file's new text. Starts as {0}. */
struct other_writers {
    pid_t pids[MAX_OTHER_WRITERS]; /* outside the job, with the file as their stdout or stderr */
    uint64_t written_bytes;        /* by those so far, to any file */
    double search_due_sec;
    uint64_t explained_bytes; /* of the file's growth, what the job's own writes have accounted for */
    uint64_t job_bytes[2];    /* all that the job had written at the last reading, and at the one before */
    unsigned streak;          /* how many pieces of new text in a row may have been another's */
};

struct output_file {
    uint64_t device, inode;        /* an inode of 0 marks a free slot */
    char link[48];                 /* a descriptor in /proc, which follows a rename; may be empty */
    char *path;                    /* which outlasts the job; may be NULL */
    uint64_t first_offset, offset; /* where the job's text begins, and how far it has been read */
    double modified_sec;           /* since the epoch */
    double read_sec, grown_sec;    /* on the job's clock */
    double credit_bytes;           /* how much may be read now */
    bool is_named;                 /* by the user, so that whoever writes it speaks for the job */
    struct other_writers others;
};

/* Zeroed, it reads nothing. */
struct output_probe {
    bool is_on;
    const char *log_path;
    double start_sec; /* the job's, since the epoch */
    struct output_file files[HR_MAX_STREAMS];
    double next_search_sec, next_read_sec;
    pid_t searched_pid;
    bool has_ended; /* set by the caller before the last reading */
};

/* For a job that has not started, and will have this process's stdout and stderr. What those and the log hold
 * by now is not the job's. */
void output_probe_skip_existing(struct output_probe *output);

/* Gives the tracker what has been appended, within a budget. Only the files of this user's processes are
 * read.
 */
void output_probe_read(struct output_probe *output, const struct probe *probe, double now_sec,
                       struct hr_tracker *tracker);

/* Searches the end of each file, once the job has ended. */
bool output_probe_find_error(const struct output_probe *output, struct hr_memory_error *error);

void output_probe_destroy(struct output_probe *output);
