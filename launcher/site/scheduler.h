/* The batch system's job that this process runs in, if any. The user controls the environment, so what is
 * found here may make headroom stay put and warn, but never lifts a limit and never kills. */
#pragma once

#include "report/request.h"

struct allocation {
    const char *system; /* such as "Slurm"; NULL outside any batch job */
    enum request_syntax syntax;
    char job_id[64], name[128], queue[64];
    uint64_t memory_bytes; /* on this node; 0 when not known, like the figures below */
    double cpus;
    double deadline_epoch_sec;
    bool is_silent; /* one of many ranks, and not the one that speaks for them */
};

void scheduler_detect(struct allocation *allocation);
