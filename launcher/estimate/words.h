/* The words at the start of a line of a job script, unquoted. Nothing is expanded. */
#pragma once

#include <stddef.h>

#define SCRIPT_MAX_WORDS 256

struct script_words {
    char *at[SCRIPT_MAX_WORDS + 1]; /* ends with NULL */
    size_t count;
};

/* Cuts `line` in place, up to a comment or an unquoted character of `stops`. Further words are dropped. */
void script_words_split(struct script_words *words, char *line, const char *stops);

/* If `words[*at]` is the option, in any of the forms "--name=V", "--name V", "-nV" and "-n V", returns its
 * value and leaves `*at` on its last word. Either spelling may be left out. */
const char *script_option(char *const *words, size_t *at, const char *name, char letter);
