/* The batch system's job that this process runs in, if any. The user controls the environment, so what is
 * found here may make headroom stay put and warn, but never lifts a limit and never kills. */
#pragma once

#include "scheduler/request.h"

struct allocation {
    const char *system;         /* such as "Slurm"; NULL outside any batch job */
    enum request_syntax syntax; /* also tells the systems apart */
    char job_id[64];            /* as the system's own commands take it, with the index in an array */
    char name[128], queue[64];
    uint64_t memory_bytes; /* on this node; 0 when not known, like the figures below */
    double cpus;
    double deadline_epoch_sec;
    double start_epoch_sec; /* only under Grid Engine, which tells a limit but not what is left of it */
};

/* Starts no program and asks no server: scheduler/inquiry.h does that. */
void scheduler_detect(struct allocation *allocation);

/* Returns how much of a cgroup's path names a whole batch job, and says whose; 0 if the path is in no job. */
size_t scheduler_find_in_cgroup(const char *path, enum request_syntax *syntax);
