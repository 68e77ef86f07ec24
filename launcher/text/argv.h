/* A command line that is built word by word. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Starts as {0}. Once it has a word, `words` ends with NULL. */
struct argv {
    char **words;
    size_t count;
    bool out_of_memory; /* a word is missing */
};

void argv_add(struct argv *argv, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* `words` ends with NULL, or is NULL. */
void argv_add_all(struct argv *argv, const char *const *words);
void argv_release(struct argv *argv);
