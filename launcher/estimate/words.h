/* Finds an option among the words of a job script's line. */
#pragma once

#include <stddef.h>

/* If `words[*at]` is the option, in any of the forms "--name=V", "--name V", "-nV" and "-n V", returns its
 * value and leaves `*at` on its last word. Either spelling may be left out. */
const char *script_option(char *const *words, size_t *at, const char *name, char letter);
