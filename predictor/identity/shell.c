#include "shell.h"

#include "words.h"
#include <string.h>

static const char *skip_blanks(const char *at) {
    for (;; at += 2) {
        at += strspn(at, " \t\r");
        if (at[0] != '\\' || at[1] != '\n')
            return at;
    }
}

static bool scan_operator(struct hr_token *token) {
    static const struct {
        char text[4];
        enum hr_token_kind kind;
    } operators[] = {
        {"<<<", HR_TOKEN_HERE}, {"<<", HR_TOKEN_HERE},  {"<(", HR_TOKEN_BREAK},  {">(", HR_TOKEN_BREAK},
        {"<&", HR_TOKEN_WRITE}, {"<", HR_TOKEN_READ},   {"&>>", HR_TOKEN_WRITE}, {"&>", HR_TOKEN_WRITE},
        {">>", HR_TOKEN_WRITE}, {">&", HR_TOKEN_WRITE}, {">|", HR_TOKEN_WRITE},  {">", HR_TOKEN_WRITE},
        {"||", HR_TOKEN_BREAK}, {"|&", HR_TOKEN_PIPE},  {"|", HR_TOKEN_PIPE},    {"&", HR_TOKEN_BREAK},
        {";", HR_TOKEN_BREAK},  {"(", HR_TOKEN_BREAK},  {")", HR_TOKEN_BREAK},   {"`", HR_TOKEN_BREAK},
        {"\n", HR_TOKEN_BREAK},
    };
    const char *at = token->start;
    if (*at >= '0' && *at <= '9' && (at[1] == '<' || at[1] == '>'))
        at++;
    for (size_t i = 0; i < sizeof operators / sizeof *operators; i++) {
        if (*at == operators[i].text[0] && hr_starts_with(at, operators[i].text)) {
            token->kind = operators[i].kind;
            token->end = at + strlen(operators[i].text);
            return true;
        }
    }
    return false;
}

/* A substitution, $(...), stays whole inside its word. */
static void scan_word(struct hr_token *token, char *word) {
    const char *at = token->start;
    size_t depth = 0;
    for (char quote = 0; *at && (quote || depth || !strchr(" \t\r\n|&;()<>`", *at)); at++) {
        if (quote ? *at == quote : *at == '\'' || *at == '"') {
            quote = quote ? 0 : *at;
        } else if (*at == '\\' && at[1] && (!quote || (quote == '"' && strchr("\"\\$`", at[1])))) {
            *word++ = *++at;
        } else {
            token->expands |= quote ? quote == '"' && *at == '$' : strchr("$*?[~", *at) != NULL;
            depth += !quote && ((*at == '$' && at[1] == '(') || (*at == '(' && at[-1] != '$'));
            depth -= !quote && *at == ')';
            *word++ = *at;
        }
    }
    *word = '\0';
    token->kind = HR_TOKEN_WORD;
    token->end = at;
}

struct hr_token hr_shell_scan(const char *line, char *word) {
    struct hr_token token = {.start = skip_blanks(line), .word = word};
    token.end = token.start;
    word[0] = '\0';
    if (*token.start && !scan_operator(&token))
        scan_word(&token, word);
    return token;
}
