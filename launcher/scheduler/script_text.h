/* A job script as text: reading and quoting it, telling whose it is, and splitting its directives into words.
 */
#pragma once

#include "scheduler/directives.h"
#include <stdio.h>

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
