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
    double left_sec;       /* INFINITY without a limit */
    uint64_t memory_bytes; /* 0 if it does not say */
};

/* Runs a command of at most 12 words from PATH, with its errors discarded. */
int inquiry_start(struct inquiry *inquiry, const char *const *words);

/* Returns whether the answer is whole, waiting for at most the time given. */
bool inquiry_collect(struct inquiry *inquiry, double patience_sec);

void inquiry_abandon(struct inquiry *inquiry);

/* Whether this job's standing has to be asked for, or can change. */
bool inquiry_is_possible(const struct allocation *allocation);

int inquiry_ask_standing(struct inquiry *inquiry, const struct allocation *allocation);

/* `now_sec` counts from the allocation's `start_epoch_sec`. */
struct standing inquiry_read_standing(const char *answer, enum request_syntax syntax, double now_sec);
