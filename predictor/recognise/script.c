/* A job script as a subject of runs. Any word of a script may be a secret, and no list of names finds them
 * all, so only the names of its programs are kept as they are. */
#include "recognise/command.h"
#include "recognise/words.h"
#include <errno.h>
#include <headroom/shell.h>
#include <stdlib.h>
#include <string.h>

/* Too few to confirm a guess at a password. */
#define SUBCOMMAND_DIGEST_LETTERS 2
#define SHAPE_DIGEST_LETTERS 6

/* After these, the lexer cannot be sure that it reads commands and not data. */
static bool ends_commands(const struct hr_lexer *lexer, const struct hr_token *token, const char *text) {
    bool starts_line = token->start == text || token->start[-1] == '\n';
    return token->kind == HR_TOKEN_END || lexer->document_count == HR_SHELL_MAX_DOCUMENTS ||
           (token->word && starts_line && strcmp(token->word, "exit") == 0) ||
           (token->word && strstr(token->word, "<<") && strchr(token->word, '\n') &&
            (strstr(token->word, "$(") || strchr(token->word, '`')));
}

/* As in KEYS=(a b), or in csh's `set keys = (a b)` and `foreach key (a b)`. */
static bool opens_list(const struct hr_token *token, const struct hr_token *previous) {
    return token->kind == HR_TOKEN_BREAK && *token->start == '(' && token->start[1] != ')' &&
           previous->kind == HR_TOKEN_WORD;
}

/* Blanks out comments and lists of values, and cuts the text where its commands end. */
static void keep_commands(char *text, char *storage) {
    struct hr_lexer lexer = {text, storage};
    struct hr_token token, previous = {HR_TOKEN_LINE_END};
    for (bool in_list = false; token = hr_shell_next(&lexer), !ends_commands(&lexer, &token, text);) {
        in_list |= opens_list(&token, &previous);
        bool closes_list = token.kind == HR_TOKEN_BREAK && *token.start == ')';
        if (in_list || token.kind == HR_TOKEN_COMMENT)
            memset(text + (token.start - text), ' ', (size_t)(token.end - token.start));
        in_list &= !closes_list;
        previous = token;
    }
    text[token.start - text] = '\0';
}

/* A word after a program may be a subcommand or a password, so it is kept only if it is a common verb. */
static void add_word(struct hr_text *out, const char *word, bool is_program) {
    if (is_program)
        hr_text_add(out, word[strspn(word, HR_LETTERS HR_DIGITS "_-+.:")] ? HR_MASK : word);
    else if (hr_is_verb(word))
        hr_text_add(out, word);
    else
        hr_text_add_digest(out, hr_hash(word, ""), SUBCOMMAND_DIGEST_LETTERS);
}

static void add_programs(struct hr_text *out, char *name) {
    for (bool is_program = true; *name;) {
        size_t length = strcspn(name, " ;|"), gap = strspn(name + length, " ;|");
        char after = name[length];
        name[length] = '\0';
        add_word(out, name, is_program);
        name[length] = after;
        hr_text_add_part(out, name + length, gap);
        is_program = strspn(name + length, " ") < gap;
        name += length + gap;
    }
}

/* Numbers are parameters of their own, so their sizes stay out of the digest of the arguments. */
static void reduce(struct hr_identity *found, struct hr_identity *identity) {
    struct hr_text name = hr_text_over(identity->name, sizeof identity->name);
    struct hr_text arguments = hr_text_over(identity->arguments, sizeof identity->arguments);
    add_programs(&name, *found->name ? found->name : (char[]){"sh"});
    hr_text_add_digest(&arguments, hr_hash(found->arguments, "#."), SHAPE_DIGEST_LETTERS);
    memcpy(identity->command, identity->name, sizeof identity->name);
    identity->programs_digest = found->programs_digest;
    identity->arguments_digest = found->arguments_digest;
}

int hr_identify_script(const char *text, const struct hr_script_visitors *visitors,
                       struct hr_identity *identity) {
    size_t size = strlen(text) + 1;
    char *commands = malloc(2 * size), *masked = NULL;
    struct hr_identity found = {0};
    *identity = found;
    if (commands) {
        keep_commands(memcpy(commands, text, size), commands + size);
        masked = hr_secrets_mask_line(commands);
    }
    int result = masked ? hr_identify_line(masked, visitors->operand, visitors->context, &found) : -ENOMEM;
    if (result != -ENOMEM) {
        reduce(&found, identity);
        hr_mask_random_words(masked);
        result = visitors->parameter ? hr_job_parameters(&(struct hr_job){.command = masked},
                                                         visitors->parameter, visitors->context)
                                     : 0;
    }
    free(masked);
    free(commands);
    return result;
}
