/* The batch system's job that this process runs in, if any. The user controls the environment, so what is
 * found here may make headroom stay put and warn, but never lifts a limit and never kills. */
#pragma once

#include "scheduler/request.h"
#include <sys/types.h>

struct allocation {
    const char *system;         /* such as "Slurm"; NULL outside any batch job */
    enum request_syntax syntax; /* also tells the systems apart */
    char job_id[64];            /* as the system's own commands take it, with the index in an array */
    char name[128], queue[64];
    uint64_t memory_bytes; /* on this node; 0 when not known, like the figures below */
    double cpus;
    struct request_form form; /* its syntax is the one above */
    double deadline_epoch_sec;
    double start_epoch_sec; /* only under Grid Engine, which tells a limit but not what is left of it */
};

/* Starts no program and asks no server: scheduler/inquiry.h does that. */
void scheduler_detect(struct allocation *allocation);

/* The same for another process, whose environment the caller has put in `environ`. */
void scheduler_detect_process(struct allocation *allocation, pid_t pid);

/* Whether a scheduler started this very process as a job's script. It is then no step and no rank, whatever
 * variables it has inherited from the place where it was submitted. */
bool scheduler_started_script(pid_t pid);

/* Returns how much of a cgroup's path names a whole batch job, and says whose; 0 if the path is in no job. */
size_t scheduler_find_in_cgroup(const char *path, enum request_syntax *syntax);
