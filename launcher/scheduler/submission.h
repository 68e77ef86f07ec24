/* A job script and its submit command's options, read as that command reads them. */
#pragma once

#include "scheduler/table.h"
#include "text/options.h"
#include <stdio.h>

/* directives.c */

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

/* script_text.c */

#define SCRIPT_MAX_BYTES (16 << 20)
#define SCRIPT_MAX_DIRECTIVE_WORDS 65536

/* A script's text for free(), unzipped and without any BOM or CR. "-" is stdin. */
int script_text_load(const char *path, char **text, struct error *error);

/* The rest of a file byte for byte, for free(). NULL if it cannot be read, or is too large. */
char *script_text_read_exact(int fd, size_t *length);

/* Writes `before`, and then `word` in the shell's quotes. */
void script_text_put_quoted(FILE *stream, const char *before, const char *word);

/* The system that a script is written for, or NULL. Of several, the one whose directive comes first. */
const struct scheduler *script_text_detect(const char *text);

/* Set `path`, which is for messages, and leave the rest 0. */
struct script_words {
    const char *path;
    char **words;  /* ends with NULL, or is NULL */
    size_t *lines; /* of each word */
    size_t count;
    char *storage, *next;
};

/* With an empty marker, every line holds options. Directives that `command` ignores are noted in
 * `directives`. */
int script_words_find(struct script_words *store, const struct submit_command *command, const char *text,
                      const char *marker, struct directives *directives, struct error *error);
void script_words_release(struct script_words *store);

/* submission.c */

/* It points into itself, so it cannot be copied. */
struct submission {
    struct directives directives; /* of the first component */
    struct directive_notes notes;
    size_t script_index;     /* in argv; 0 if the script comes on stdin or by --wrap */
    const char *path;        /* argv[script_index], or NULL */
    char *text;              /* the script, or the command that stands for it; NULL if it was not read */
    bool is_wrapped;         /* `text` is such a command */
    bool was_loaded;         /* from `path`, and not given by the caller */
    size_t component_count;  /* above 1 in a heterogeneous job */
    bool has_unknown_option; /* so that even the script's place in argv is a guess */
    struct argv given;       /* for submission_option */
    size_t depth;
    bool is_first_component;
};

/* `argv` starts with the submit command and ends with NULL. Without `text`, the script is read from the file
 * that `argv` names, if that is a regular one. Returns -EINVAL for what the command itself would refuse.
 * Call submission_clear after any result. */
int submission_read(struct submission *submission, const struct scheduler *scheduler, char *const *argv,
                    const char *text, struct error *error);
void submission_clear(struct submission *submission);

/* The value that counts for an option, by its whole long name without dashes, or by its letter if it has no
 * other. It is "" for an option without a value, and NULL for one that was not given. */
const char *submission_option(const struct submission *submission, const char *name);

/* For a row's hooks. They read the script by other options, and a file of options if it exists. */
int submission_read_lines(struct submission *submission, const struct submit_command *command,
                          const char *marker, struct error *error);
int submission_read_file(struct submission *submission, const char *path, struct error *error);
