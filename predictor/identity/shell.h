/* Splits a shell line into words and operators. It expands and runs nothing, and takes any text. */
#pragma once

#include <stdbool.h>

enum hr_token_kind {
    HR_TOKEN_END,
    HR_TOKEN_WORD,
    HR_TOKEN_PIPE,
    HR_TOKEN_BREAK, /* ; & && || ( ) ` and a new line */
    HR_TOKEN_READ,  /* < */
    HR_TOKEN_WRITE, /* > >> 2> &> >& */
    HR_TOKEN_HERE,  /* << and <<< */
};

struct hr_token {
    enum hr_token_kind kind;
    const char *start, *end; /* in the line */
    const char *word;        /* without its quotes */
    bool expands;
};

/* Reads the first token of `line`; the next starts at its `end`. `word` has room for the line. */
struct hr_token hr_shell_scan(const char *line, char *word);
