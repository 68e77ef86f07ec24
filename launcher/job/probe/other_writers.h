/* Tells whether a process outside the job may have written the new text in a file that the job prints to. */
#pragma once

#include "job/probe/probe.h"

#define MAX_OTHER_WRITERS 16

/* Starts as {0}, one for each file. */
struct other_writers {
    pid_t pids[MAX_OTHER_WRITERS]; /* outside the job, with the file as their stdout or stderr */
    uint64_t written_bytes;        /* by those so far, to any file */
    double search_due_sec;
    uint64_t explained_bytes; /* of the file's growth, what the job's own writes have accounted for */
    uint64_t job_bytes[2];    /* all that the job had written at the last reading, and at the one before */
    unsigned streak;          /* how many pieces of new text in a row may have been another's */
};

struct new_text {
    int fd;
    uint64_t device, inode, offset, bytes;
    double now_sec; /* on the job's clock */
    bool job_has_ended;
};

/* Call this just after each sample, also if the file has no new bytes. */
bool other_writers_check(struct other_writers *others, const struct probe *probe,
                         const struct new_text *text);
