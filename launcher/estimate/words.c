#include "estimate/words.h"
#include <string.h>

const char *script_option(char *const *words, size_t *at, const char *name, char letter) {
    const char *word = words[*at], *rest;
    if (name && strncmp(word, "--", 2) == 0 && strncmp(word + 2, name, strlen(name)) == 0) {
        rest = word + 2 + strlen(name);
        if (*rest)
            return *rest == '=' ? rest + 1 : NULL;
    } else if (letter && word[0] == '-' && word[1] == letter) {
        if (word[2])
            return word + 2;
    } else {
        return NULL;
    }
    return words[*at + 1] ? words[++*at] : "";
}
