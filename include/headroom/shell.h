/* Splits shell text into tokens. It expands and runs nothing, and takes any text.
 *
 *     struct hr_lexer lexer = {text, storage};
 *     for (struct hr_token token; (token = hr_shell_next(&lexer)).kind != HR_TOKEN_END;)
 */
#ifndef HEADROOM_SHELL_H
#define HEADROOM_SHELL_H

#include <headroom/version.h>
#include <stdbool.h>
#include <stddef.h>

HR_BEGIN_DECLS

enum hr_shell_syntax {
    HR_SHELL_SCRIPT,
    HR_SHELL_FLAT,  /* words and operators only, so that comments and here-documents are read as words too */
    HR_SHELL_WORDS, /* words and comments only, as in a list of options */
};

enum hr_token_kind {
    HR_TOKEN_END,
    HR_TOKEN_WORD,    /* it goes on to the end of any $(...), ${...} or, in a script, `...` in it */
    HR_TOKEN_KEYWORD, /* if, do, done, { and the like at the start of a command, and ((...)) */
    HR_TOKEN_PIPE,
    HR_TOKEN_BREAK,    /* ; & || ( ) ` <( >( */
    HR_TOKEN_LINE_END, /* it takes in the here-documents that the line opened */
    HR_TOKEN_READ,     /* < */
    HR_TOKEN_WRITE,    /* > >> 2> &> >& */
    HR_TOKEN_HERE,     /* << <<- <<< */
    HR_TOKEN_COMMENT,
};

struct hr_token {
    enum hr_token_kind kind;
    const char *start, *end; /* in the text */
    char *word;              /* of a word or keyword, without its quotes; else NULL */
    bool expands;            /* a shell would expand variables or patterns in it */
};

#define HR_SHELL_MAX_DOCUMENTS 8

struct hr_lexer {
    const char *at;
    char *storage; /* the words go here, one after another; it has room for a copy of the text */
    enum hr_shell_syntax syntax;

    /* Findings so far. */
    bool needs_bash; /* there was an operator that POSIX sh lacks */
    char open_quote; /* the text ended inside this quote */

    /* The lexer's own. */
    bool in_command, wants_delimiter, strips_tabs;
    size_t document_count;
    const char *delimiters[HR_SHELL_MAX_DOCUMENTS];
};

struct hr_token hr_shell_next(struct hr_lexer *lexer);

/* Takes up to `most` words, as far as the next operator or comment. A NULL follows them in `words`. */
size_t hr_shell_words(struct hr_lexer *lexer, char **words, size_t most);

HR_END_DECLS

#endif
