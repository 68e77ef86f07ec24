#include "slurm/script_commands.h"

#include "os/cleanup.h"
#include "scheduler/notation.h"
#include <ctype.h>
#include <headroom/shell.h>
#include <limits.h>
#include <string.h>

#define MAX_DEPTH 8
#define MAX_VARIABLES 4096
#define NAME_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

/* The command that is being read. */
struct command_text {
    struct argv words;
    bool appends, awaits_file;
    const char *closer; /* within [[ ... ]] or an array's ( ... ), which hold no commands */
};

static const char *find_assigned(const struct script_reader *reader, const char *name) {
    size_t length = strlen(name);
    for (size_t i = reader->variables.count; i-- > 0;)
        if (strncmp(reader->variables.words[i], name, length) == 0 &&
            reader->variables.words[i][length] == '=')
            return reader->variables.words[i] + length + 1;
    return NULL;
}

const char *script_variable(const struct script_reader *reader, const char *name) {
    const char *assigned = find_assigned(reader, name), *value = assigned ? assigned : getenv(name);
    return value ? value : SCRIPT_UNKNOWN;
}

/* Puts in the values of ~, $NAME and ${NAME}. Any other expansion makes the rest of the word unknown. */
static void expand(const struct script_reader *reader, const char *word, char value[PATH_MAX]) {
    *value = '\0';
    if (*word == '~')
        text_add(value, PATH_MAX, "%s",
                 strchr("/", *++word) ? script_variable(reader, "HOME") : SCRIPT_UNKNOWN);
    for (size_t plain; word[plain = strcspn(word, "$`")];) {
        char name[128];
        bool has_braces = word[plain + 1] == '{';
        const char *start = word + plain + 1 + has_braces, *end = start + strspn(start, NAME_LETTERS);
        bool is_known = word[plain] == '$' && end > start && (!has_braces || *end == '}');
        TEXT_SET(name, "%.*s", (int)(end - start), start);
        text_add(value, PATH_MAX, "%.*s%s", (int)plain, word,
                 is_known ? script_variable(reader, name) : SCRIPT_UNKNOWN);
        word = is_known ? end + has_braces : "";
    }
    text_add(value, PATH_MAX, "%s", word);
}

static const char *end_of_substitution(const char *start, const char *end) {
    const char *at = start;
    for (int depth = 1; at < end; at++)
        if (start[-1] == '`' ? *at == '`' : (depth += (*at == '(') - (*at == ')')) == 0)
            break;
    return at;
}

static bool read_substitutions(struct script_reader *reader, const struct hr_token *token) {
    bool is_whole = true;
    for (const char *at = token->start; at < token->end; at++) {
        if (*at != '`' && !(at[0] == '$' && at[1] == '(' && at[2] != '('))
            continue;
        const char *start = at + 1 + (*at == '$');
        at = end_of_substitution(start, token->end);
        AUTO_FREE char *inner = strndup(start, (size_t)(at - start));
        is_whole &= inner && script_commands_read(reader, inner);
    }
    return is_whole;
}

static bool is_assignment(const char *word) {
    size_t length = strspn(word, NAME_LETTERS);
    return length > 0 && !isdigit((unsigned char)*word) && word[length] && strchr("=+[", word[length]) &&
           strchr(word, '=');
}

/* `word` begins with the name. The value is known only after a plain "=", and only if it keeps any that the
 * script gave before, since the two might be in different branches. */
static void set_variable(struct script_reader *reader, const char *word) {
    char name[128], value[PATH_MAX] = SCRIPT_UNKNOWN;
    int length = (int)strspn(word, NAME_LETTERS);
    TEXT_SET(name, "%.*s", length, word);
    const char *earlier = find_assigned(reader, name);
    if (word[length] == '=' && word[length + 1])
        expand(reader, word + length + 1, value);
    argv_add(&reader->variables, "%s=%s", name, !earlier || strstr(value, earlier) ? value : SCRIPT_UNKNOWN);
}

static void take_word(struct script_reader *reader, struct command_text *command,
                      const struct hr_token *token) {
    const char *first = command->words.count ? command->words.words[0] : "export";
    char value[PATH_MAX];
    if (is_assignment(token->word) && notation_is_listed("export local declare readonly", first)) {
        set_variable(reader, token->word);
        command->closer = *token->end == '(' ? ")" : NULL;
        return;
    }
    if (strcmp(first, "read") == 0 || (strcmp(first, "for") == 0 && command->words.count == 1))
        set_variable(reader, token->word);
    expand(reader, token->word, value);
    command->closer = strcmp(token->word, "[[") == 0 ? "]]" : NULL;
    if (command->words.count < SCRIPT_MAX_WORDS)
        argv_add(&command->words, "%s", value);
}

static bool finish(struct script_reader *reader, struct command_text *text) {
    struct script_command command = {.count = text->words.count, .appends = text->appends};
    bool is_whole = !text->words.out_of_memory;
    for (size_t i = 0; i < command.count; i++)
        command.words[i] = text->words.words[i];
    if (command.count > 0)
        reader->visit(&command, reader->context);
    argv_release(&text->words);
    *text = (struct command_text){0};
    return is_whole;
}

/* Returns whether the token ends the command. */
static bool take_token(struct script_reader *reader, struct command_text *command,
                       const struct hr_token *token) {
    bool is_file = command->awaits_file;
    command->awaits_file = token->kind >= HR_TOKEN_READ && token->kind <= HR_TOKEN_HERE;
    if (command->closer) {
        command->closer =
            strncmp(token->start, command->closer, strlen(command->closer)) ? command->closer : NULL;
        return false;
    }
    command->appends |= token->kind == HR_TOKEN_WRITE && *token->start != '2' &&
                        memmem(token->start, (size_t)(token->end - token->start), ">>", 2);
    if (token->kind == HR_TOKEN_WORD
            ? !is_file
            : token->word && notation_is_listed("for select case done }", token->word))
        take_word(reader, command, token);
    return token->kind == HR_TOKEN_PIPE || token->kind == HR_TOKEN_BREAK || token->kind == HR_TOKEN_LINE_END;
}

bool script_commands_read(struct script_reader *reader, const char *text) {
    AUTO_FREE char *storage = reader->depth < MAX_DEPTH ? malloc(strlen(text) + 1) : NULL;
    struct command_text command = {0};
    struct hr_lexer lexer = {text, storage};
    bool is_whole = storage;
    reader->depth++;
    for (struct hr_token token; is_whole && (token = hr_shell_next(&lexer)).kind != HR_TOKEN_END;) {
        is_whole = reader->variables.count < MAX_VARIABLES &&
                   (token.kind != HR_TOKEN_WORD || read_substitutions(reader, &token));
        if (take_token(reader, &command, &token))
            is_whole &= finish(reader, &command);
    }
    is_whole &= finish(reader, &command);
    reader->depth--;
    return is_whole && !reader->variables.out_of_memory;
}
