/* Questions to a batch system, put through its own commands and answered in the background. */
#pragma once

#include "scheduler/scheduler.h"
#include <sys/types.h>

struct inquiry {
    pid_t pid; /* 0 while none is under way; it is the caller's to reap */
    int fd;
    double start_sec; /* on the monotonic clock */
    size_t length;
    char answer[16384]; /* any more is dropped */
};

/* What a system says of a running job. */
struct standing {
    bool has_time;
    double left_sec; /* INFINITY without a limit */
    /* The rest is 0 or empty where it does not say. */
    double memory_bytes; /* INFINITY for all of the node's */
    enum memory_basis basis;
    double most_sec; /* the longest that the site would allow it; INFINITY without a limit */
    char chunks[REQUEST_CHUNKS_SIZE];
};

/* Runs a command of at most 12 words from PATH, with its errors discarded. */
int inquiry_start(struct inquiry *inquiry, const char *const *words);

/* Returns whether the answer is whole, waiting for at most the time given. */
bool inquiry_collect(struct inquiry *inquiry, double patience_sec);

void inquiry_abandon(struct inquiry *inquiry);

/* Whether this job's standing has to be asked for, or can change. */
bool inquiry_is_possible(const struct allocation *allocation);

/* With `in_full`, Slurm is also asked what does not change: the job's memory and the site's time limits. */
int inquiry_ask_standing(struct inquiry *inquiry, const struct allocation *allocation, bool in_full);

/* `now_sec` counts from the allocation's `start_epoch_sec`. */
struct standing inquiry_read_standing(const char *answer, enum request_syntax syntax, double now_sec);
