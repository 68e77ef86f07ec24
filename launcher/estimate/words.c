#include "estimate/words.h"
#include <stdbool.h>
#include <string.h>

#define BLANKS " \t"

/* Moves a word down over its own quotes. Returns what follows it, or NULL if the line goes no further. */
static char *unquote(char *word, const char *stops) {
    char *from = word, *to = word, quote = 0;
    for (; *from && (quote || (!strchr(BLANKS, *from) && !strchr(stops, *from))); from++) {
        if (*from == quote)
            quote = 0;
        else if (!quote && (*from == '"' || *from == '\''))
            quote = *from;
        else if (*from == '\\' && quote != '\'' && from[1])
            *to++ = *++from;
        else
            *to++ = *from;
    }
    bool goes_on = *from && strchr(BLANKS, *from);
    bool is_descriptor = *from == '>' && to == word + 1 && strchr("12", *word);
    *(is_descriptor ? word : to) = '\0';
    return goes_on ? from + 1 : NULL;
}

void script_words_split(struct script_words *words, char *line, const char *stops) {
    words->count = 0;
    while (line && words->count < SCRIPT_MAX_WORDS) {
        char *word = line + strspn(line, BLANKS);
        if (*word == '#' || strchr(stops, *word))
            break;
        line = unquote(word, stops);
        if (line || *word)
            words->at[words->count++] = word;
    }
    words->at[words->count] = NULL;
}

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
