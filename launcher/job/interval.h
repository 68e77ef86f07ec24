/* When to sample next: densely at the start, on change and near a limit, and sparsely when all is steady. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct interval {
    double interval_sec;
    double last_sec, last_need_bytes, last_cache_bytes;
};

struct interval_inputs {
    double elapsed_sec;
    double need_bytes, cache_bytes;
    /* When a look at how the job uses its files would tell most, and one at a stall; 0 for no wish. */
    double file_wait_sec, stall_wait_sec;
    double grant_bytes, ceiling_bytes;
    bool is_only_limit; /* nothing but sampling enforces the ceiling */
    bool kernel_wakes;  /* the kernel reports growth between samples */
    size_t processes;   /* that each sample has to look at */
    double cost_sec;    /* the processor time that this sample took */
};

double interval_next_sec(struct interval *interval, const struct interval_inputs *now);
