/* What the options of sbatch and qsub ask for, whether on their command lines or in a script. */
#pragma once

#include "scheduler/request.h"
#include "text/message.h"

/* 0 or empty where nothing was said. */
struct directives {
    char name[128], queue[64], qos[64];
    char chunks[REQUEST_CHUNKS_SIZE]; /* PBS's "select=..." or Torque's "nodes=...", as written */
    double time_sec;
    double node_bytes, cpu_bytes; /* memory for each node or for each CPU; the later replaces the earlier */
    double gpu_bytes, gpus;       /* --mem-per-gpu, and the GPUs on a node */
    double task_cpus, tasks, node_tasks, nodes;
};

/* `words` ends with NULL. Options that do not bear on a forecast are passed over. */
int directives_read(struct directives *directives, enum request_syntax syntax, char *const *words,
                    struct error *error);

/* The CPUs and memory on the first node, which is where the script runs. */
struct hr_request directives_request(const struct directives *directives);

/* The way in which they ask, for advice to keep to. */
struct request_form directives_form(const struct directives *directives, enum request_syntax syntax);
