/* What the options of a submit command ask for, and the readers of their values. */
#pragma once

#include "scheduler/table.h"

#define DIRECTIVE_NAME_SIZE 128
#define DIRECTIVE_MAX_NOTES 16
#define DIRECTIVE(field) offsetof(struct directives, field)

/* What was not understood, or may not be read as its owner means it. Each note starts with its place. */
struct directive_notes {
    char place[160], option[64]; /* of the option that is being read, such as "job.sh:3" and "--mem" */
    char lines[DIRECTIVE_MAX_NOTES][400];
    size_t count; /* may be more than there are lines */
};

/* Counts as they were written. */
struct directive_counts {
    double nodes, named_nodes, sockets, cores, threads;
    double tasks, node_tasks, socket_tasks, gpu_tasks;
    double cpus, node_cpus, task_cpus, gpu_cpus;
    double gpus, node_gpus, socket_gpus, task_gpus;
};

/* Set `scheduler` and `notes` first. The rest is 0 or empty where nothing was said. */
struct directives {
    const struct scheduler *scheduler;
    struct directive_notes *notes; /* may be NULL */
    char name[DIRECTIVE_NAME_SIZE], queue[DIRECTIVE_NAME_SIZE], qos[DIRECTIVE_NAME_SIZE],
        account[DIRECTIVE_NAME_SIZE];
    bool has_time, has_memory; /* with a figure of 0: no time limit, and all of a node's memory */
    double time_sec, soft_time_sec;
    double memory_bytes[MEMORY_BASIS_COUNT], job_bytes; /* only the one that was given last */
    double limit_bytes;                                 /* for a node, beside what is reserved */
    struct directive_counts asked;
    bool is_exclusive, overcommits, is_soft, is_command, is_packed;
    struct request_form form;
    struct job_shape shape, node; /* of the whole job and of its fullest node, from directives_settle */
    char bad_value[81];
};

/* Works out what follows from the counts, once all options are read. */
void directives_settle(struct directives *directives);

/* The CPUs and memory of one node, the fullest. The CPUs are 0 if the job takes whatever the node has. */
struct hr_request directives_request(const struct directives *directives);

/* The way in which they ask, for advice to keep to. */
struct request_form directives_form(const struct directives *directives);

/* Such as "8 CPUs, 16 GiB and 2 h on each of 4 nodes (32 tasks)". `request` is a node's. */
struct request_text directives_describe(const struct directives *directives,
                                        const struct hr_request *request);

void directives_note(struct directives *directives, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

const char *directive_apply(struct directives *directives, const struct directive *row, const char *text);

/* For "KEY=VALUE", by rows that list keys in any letter case. The latter notes a key that no row lists. */
const struct directive *directive_find_key(const struct directive *rows, const char *pair);
const char *directive_apply_pair(struct directives *directives, const struct directive *rows,
                                 const char *pair);

/* Stores an amount of memory in place of any that was asked for in another way. */
void directive_set_memory(struct directives *directives, double *field, double bytes);

/* For the rows of struct directive. A time is [[[DAYS:]HOURS:]MINUTES:]SECONDS. */
directive_reader directive_name, directive_flag, directive_count, directive_time, directive_unread;
