/* A batch job's script: what it asks for, and the commands that it runs. */
#pragma once

#include "job/script_options.h"
#include <jansson.h>

#define SCRIPT_MAX_COMMANDS 256
#define SCRIPT_MAX_WORDS 256 /* of one line; the rest are dropped */

struct script {
    const char *path;
    char *const *arguments; /* they end with NULL */
    struct submission submission;
    struct directives directives; /* the submission's */
    struct script_options options;
    char *commands[SCRIPT_MAX_COMMANDS]; /* the first logical lines, with their here-documents */
    size_t command_count;
};

/* Reads the script that a command line stands for: a submit command with its options, or a file with
 * directives. Returns 1, or 0 if the line is an ordinary command. */
int script_read(struct script *script, char **argv, struct error *error);

/* Names what was not understood, on stderr. */
void script_print_notes(const struct script *script);

/* What the script asks for. */
json_t *script_json(const struct script *script);
void script_clear(struct script *script);
