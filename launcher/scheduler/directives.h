/* What the options of a submit command ask for, whether on its command line or in a script. */
#pragma once

#include "scheduler/table.h"

#define DIRECTIVE_NAME_SIZE 128
#define DIRECTIVE(field) offsetof(struct directives, field)

/* Set `scheduler` first. The rest is 0 or empty where nothing was said. */
struct directives {
    const struct scheduler *scheduler;
    char name[DIRECTIVE_NAME_SIZE], queue[DIRECTIVE_NAME_SIZE], qos[DIRECTIVE_NAME_SIZE];
    char chunks[REQUEST_CHUNKS_SIZE]; /* as in struct request_form */
    double time_sec;
    double memory_bytes[MEMORY_BASIS_COUNT]; /* only the one that was given last */
    double gpus, task_cpus, tasks, node_tasks, nodes;
    char bad_value[81];
};

/* `words` ends with NULL. Options that do not bear on a forecast are passed over. */
int directives_read(struct directives *directives, char *const *words, struct error *error);

/* The CPUs and memory on the first node, which is where the script runs. */
struct hr_request directives_request(const struct directives *directives);

/* The way in which they ask, for advice to keep to. */
struct request_form directives_form(const struct directives *directives);

/* For the rows of struct directive. */
const char *directive_apply(struct directives *directives, const struct directive *row, const char *text);
const char *directive_name(struct directives *directives, void *name, const char *text);
const char *directive_time(struct directives *directives, void *seconds, const char *text);
const char *directive_memory(struct directives *directives, void *bytes, const char *text);
const char *directive_count(struct directives *directives, void *count, const char *text);
