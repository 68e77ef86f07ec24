#include "recognise/words.h"
#include <headroom/shell.h>
#include <string.h>

#define MAX_ARITHMETIC_BYTES 256
#define KEYWORDS "if then elif else fi while until for select do done case esac ! { }"

/* Longer ones come before their prefixes. */
static const struct shell_operator {
    char text[4];
    enum hr_token_kind kind;
    bool needs_bash;
} operators[] = {
    {"<<<", HR_TOKEN_HERE, true}, {"<<-", HR_TOKEN_HERE},        {"<<", HR_TOKEN_HERE},
    {"<(", HR_TOKEN_BREAK, true}, {">(", HR_TOKEN_BREAK, true},  {"<&", HR_TOKEN_WRITE},
    {"<", HR_TOKEN_READ},         {"&>>", HR_TOKEN_WRITE, true}, {"&>", HR_TOKEN_WRITE, true},
    {">>", HR_TOKEN_WRITE},       {">&", HR_TOKEN_WRITE},        {">|", HR_TOKEN_WRITE},
    {">", HR_TOKEN_WRITE},        {"||", HR_TOKEN_BREAK},        {"|&", HR_TOKEN_PIPE, true},
    {"|", HR_TOKEN_PIPE},         {"&", HR_TOKEN_BREAK},         {";", HR_TOKEN_BREAK},
    {"(", HR_TOKEN_BREAK},        {")", HR_TOKEN_BREAK},         {"`", HR_TOKEN_BREAK},
    {"\n", HR_TOKEN_LINE_END},
};

static const struct shell_operator *find_operator(struct hr_lexer *lexer, const char *at) {
    if (*at == '`' && lexer->syntax == HR_SHELL_SCRIPT)
        return NULL;
    for (size_t i = 0; lexer->syntax != HR_SHELL_WORDS && i < sizeof operators / sizeof *operators; i++) {
        if (*at == operators[i].text[0] && hr_starts_with(at, operators[i].text)) {
            lexer->needs_bash |= operators[i].needs_bash;
            return &operators[i];
        }
    }
    return NULL;
}

static const char *skip_blanks(const char *at) {
    for (;; at += 2) {
        at += strspn(at, " \t\r");
        if (at[0] != '\\' || at[1] != '\n')
            return at;
    }
}

/* As in bash, "((a) | b)" is a subshell within a subshell. The search is bounded, to keep lexing linear. */
static bool starts_arithmetic(const char *at) {
    if (!hr_starts_with(at, "(("))
        return false;
    for (size_t i = 2, depth = 1; at[i] && i < MAX_ARITHMETIC_BYTES; i++) {
        depth += (at[i] == '(') - (at[i] == ')');
        if (depth == 0)
            return at[i + 1] == ')';
    }
    return false;
}

/* The quotes and brackets that are open within a word. */
struct nesting {
    char closers[32]; /* from 1 */
    size_t depth;
};

static bool is_quote(char byte) {
    return byte == '\'' || byte == '"';
}

/* What closes the quote or bracket that `byte` opens, or 0. `previous` is 0 if that byte was escaped. */
static char closer_of(const struct hr_lexer *lexer, char byte, char previous, char within) {
    if (within == '\'')
        return 0;
    if (is_quote(byte))
        return within == '"' ? 0 : byte;
    if (byte == '(' && lexer->syntax != HR_SHELL_WORDS && (previous == '$' || within != '"'))
        return ')';
    if (byte == '`' && lexer->syntax == HR_SHELL_SCRIPT)
        return byte;
    return byte == '{' && previous == '$' && lexer->syntax == HR_SHELL_SCRIPT ? '}' : 0;
}

/* Returns whether the byte is part of the word's value. Brackets are, and quotes are not. */
static bool nest(struct nesting *nesting, const struct hr_lexer *lexer, char byte, char previous) {
    char within = nesting->closers[nesting->depth], closer = closer_of(lexer, byte, previous, within);
    if (byte == within)
        nesting->depth--;
    else if (closer && nesting->depth + 1 < sizeof nesting->closers)
        nesting->closers[++nesting->depth] = closer;
    else
        return true;
    return !is_quote(byte);
}

static bool ends_word(struct hr_lexer *lexer, const char *at, char previous, char within) {
    if (is_quote(within) || (*at == '(' && previous == '$') || !strchr(" \t\r\n|&;()<>`", *at))
        return false;
    return (find_operator(lexer, at) || strchr(" \t\r\n", *at)) && !within;
}

/* The inner brackets of an arithmetic command are read as if they were a substitution. */
static void scan_word(struct hr_lexer *lexer, struct hr_token *token, bool is_arithmetic) {
    struct nesting nesting = {0};
    const char *at = token->start + is_arithmetic;
    char previous = is_arithmetic ? '$' : 0;
    char *to = token->word = lexer->storage;
    for (char within = 0; *at && !ends_word(lexer, at, previous, within); at++) {
        bool escapes = *at == '\\' && at[1] && within != '\'';
        if (escapes && *++at != '\n') {
            if (within == '"' && !strchr("\"\\$`", *at))
                *to++ = '\\';
            *to++ = *at;
        } else if (!escapes && nest(&nesting, lexer, *at, previous)) {
            token->expands |= within != '\'' && strchr(within == '"' ? "$" : "$*?[~", *at);
            *to++ = *at;
        }
        previous = escapes ? 0 : *at;
        within = nesting.closers[nesting.depth];
        lexer->open_quote = is_quote(within) ? within : 0;
    }
    *to = '\0';
    lexer->storage = to + 1;
    token->kind = HR_TOKEN_WORD;
    token->end = at + (is_arithmetic && *at == ')');
}

static const char *skip_document(const char *at, const char *delimiter, bool strips_tabs) {
    for (bool is_last = false; *at && !is_last;) {
        const char *line = at + strspn(at, strips_tabs ? "\t" : ""), *end = strchrnul(line, '\n');
        is_last = (size_t)(end - line) == strlen(delimiter) && hr_starts_with(line, delimiter);
        at = end + (*end == '\n');
    }
    return at;
}

static void follow_documents(struct hr_lexer *lexer, struct hr_token *token) {
    if (lexer->wants_delimiter && token->word && lexer->document_count < HR_SHELL_MAX_DOCUMENTS)
        lexer->delimiters[lexer->document_count++] = token->word;
    lexer->wants_delimiter =
        token->kind == HR_TOKEN_HERE && !hr_starts_with(strchr(token->start, '<'), "<<<");
    lexer->strips_tabs |= lexer->wants_delimiter && token->end[-1] == '-';
    if (token->kind != HR_TOKEN_LINE_END)
        return;
    for (size_t i = 0; i < lexer->document_count; i++)
        token->end = skip_document(token->end, lexer->delimiters[i], lexer->strips_tabs);
    lexer->document_count = 0;
    lexer->strips_tabs = false;
}

static void follow_keywords(struct hr_lexer *lexer, struct hr_token *token) {
    bool is_bare = token->word && strlen(token->word) == (size_t)(token->end - token->start);
    if (token->word &&
        (*token->start == '(' || (!lexer->in_command && is_bare && hr_listed(KEYWORDS, token->word))))
        token->kind = HR_TOKEN_KEYWORD;
    if (token->kind == HR_TOKEN_KEYWORD)
        lexer->in_command = hr_listed("for select case", token->word);
    else
        lexer->in_command =
            token->kind != HR_TOKEN_PIPE && token->kind != HR_TOKEN_BREAK && token->kind != HR_TOKEN_LINE_END;
}

struct hr_token hr_shell_next(struct hr_lexer *lexer) {
    const char *at = skip_blanks(lexer->at);
    struct hr_token token = {HR_TOKEN_END, at, at};
    bool is_script = lexer->syntax == HR_SHELL_SCRIPT, is_arithmetic = is_script && starts_arithmetic(at);
    bool has_descriptor = *at >= '0' && *at <= '9' && (at[1] == '<' || at[1] == '>');
    const struct shell_operator *found = is_arithmetic ? NULL : find_operator(lexer, at + has_descriptor);
    if (found)
        token = (struct hr_token){found->kind, at, at + has_descriptor + strlen(found->text)};
    else if (*at == '#' && lexer->syntax != HR_SHELL_FLAT)
        token = (struct hr_token){HR_TOKEN_COMMENT, at, strchrnul(at, '\n')};
    else if (*at == '\n')
        token = (struct hr_token){HR_TOKEN_LINE_END, at, at + 1};
    else if (*at)
        scan_word(lexer, &token, is_arithmetic);
    if (is_script) {
        follow_documents(lexer, &token);
        follow_keywords(lexer, &token);
    }
    lexer->at = token.end;
    return token;
}

size_t hr_shell_words(struct hr_lexer *lexer, char **words, size_t most) {
    size_t count = 0;
    while (count < most && (words[count] = hr_shell_next(lexer).word))
        count++;
    words[count] = NULL;
    return count;
}
