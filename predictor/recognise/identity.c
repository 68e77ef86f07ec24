/* Walks the simple commands of a command line, to build its name and shape and to visit its files. */
#include "recognise/command.h"

#include "recognise/words.h"
#include <errno.h>
#include <headroom/shell.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define MAX_DEPTH 4
#define MAX_NAMED_COMMANDS 3
#define MAX_OUTPUTS 64
#define MAX_WORD_BYTES 1024

struct name_builder {
    struct hr_text name, arguments;
    struct hr_identity *identity; /* for its digests, which go on where its texts are cut */
    size_t commands;
    char last_shape[64];
};

struct identify_state {
    hr_operand_visitor *visit;
    void *context;
    struct name_builder major, minor; /* minor commands name the job only if there is no other */
    const char *joint;                /* what stands between the command before and this one */
    char folder[1024];
    enum hr_file_type type; /* of the file last looked at */
    bool passes_folder;     /* the next word is no input if it is a folder */
    /* What a line writes and then reads is not its input. Only earlier commands' outputs are `settled`. */
    uint64_t outputs[MAX_OUTPUTS];
    size_t output_count, settled;
    int depth, result;
    struct parameter_scan *parameters; /* if set, nothing else is looked for */
};

static void note_output(struct identify_state *scan, const char *path) {
    if (scan->output_count < MAX_OUTPUTS)
        scan->outputs[scan->output_count++] = hr_hash(path, "");
}

static bool offer_input(struct identify_state *scan, const char *path, bool expands) {
    uint64_t hash = hr_hash(path, "");
    scan->type = HR_FILE_OTHER;
    for (size_t i = 0; i < scan->settled; i++)
        if (scan->outputs[i] == hash)
            return true;
    return *path && scan->visit &&
           scan->visit(&(struct hr_operand){path, scan->folder, expands, false,
                                            .passes_folder = scan->passes_folder, &scan->type},
                       scan->context);
}

static bool is_executable(const struct hr_word *word, void *context) {
    const struct identify_state *scan = context;
    enum hr_file_type type = HR_FILE_OTHER;
    struct hr_operand operand = {word->text, scan->folder, word->expands, true, .type = &type};
    return scan->visit && scan->visit(&operand, scan->context) && type == HR_FILE_EXECUTABLE;
}

/* Returns whether words[at] names a file. */
static bool scan_word(struct identify_state *scan, const struct hr_word *words, size_t count, size_t at) {
    const char *word = words[at].text, *equals = strchr(word, '=');
    const char *path = equals && (word[0] == '-' || hr_is_assignment(word)) ? equals + 1 : word;
    if (hr_word_is_output(words, count, at)) {
        note_output(scan, path);
        return true;
    }
    return path[0] != '-' && offer_input(scan, path, words[at].expands);
}

/* A folder is often named after the subcommand that fills it. A script is more often given a folder to work
 * on, and so is a program that is given nothing else. */
static bool outranks_folder(const struct hr_word *words, size_t count, size_t at) {
    return hr_is_verb(words[at].text) ||
           (at + 1 < count && !*hr_extension(words[0].text) && *words[0].text != '.');
}

/* Files are looked up by their real paths, so random words are masked only as a word joins the identity. */
static const char *without_random_words(const char *word, char copy[MAX_WORD_BYTES]) {
    size_t length = strlen(word);
    if (length >= MAX_WORD_BYTES && strpbrk(word, " \t\n") && *word != '-' && !hr_is_assignment(word))
        return word; /* its shape is a digest of all of it */
    *(char *)mempcpy(copy, word, MIN(length, MAX_WORD_BYTES - 1)) = '\0';
    hr_mask_random_words(copy);
    return copy;
}

static void add_to_digest(uint32_t *digest, const char *word) {
    *digest = (uint32_t)((*digest ^ hr_hash(word, "#.")) * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

/* Any number of like files in a row have the shape of one. */
static void add_argument(struct name_builder *builder, const char *word, bool is_path) {
    char bytes[sizeof builder->last_shape], copy[MAX_WORD_BYTES];
    struct hr_text shape = hr_text_over(bytes, sizeof bytes);
    hr_abstract(without_random_words(word, copy), is_path, &shape);
    if (!*bytes || (bytes[0] == '*' && strcmp(bytes, builder->last_shape) == 0))
        return;
    hr_text_add(&builder->arguments, builder->arguments.length ? " " : "");
    hr_text_add(&builder->arguments, bytes);
    add_to_digest(&builder->identity->arguments_digest, bytes);
    memcpy(builder->last_shape, bytes, shape.length + 1);
}

static void add_to_name(struct name_builder *builder, const char *joint, const char *word, size_t length,
                        bool is_program) {
    char copy[MAX_WORD_BYTES];
    *(char *)mempcpy(copy, word, MIN(length, sizeof copy - 1)) = '\0';
    hr_mask_random_words(copy);
    add_to_digest(is_program ? &builder->identity->programs_digest : &builder->identity->arguments_digest,
                  copy);
    if (builder->commands > MAX_NAMED_COMMANDS)
        return;
    hr_text_add(&builder->name, builder->name.length ? joint : "");
    hr_text_add(&builder->name, copy);
}

static struct name_builder *begin_command(struct identify_state *scan, const char *name, bool is_inline) {
    struct name_builder *builder = hr_program_is_minor(name) ? &scan->minor : &scan->major;
    if (builder->commands++ > 0)
        add_argument(builder, strchr(scan->joint, '|') ? "|" : ";", false);
    add_to_name(builder, scan->joint, name, strcspn(name, is_inline ? HR_DIGITS : "="), true);
    return builder;
}

static void change_folder(struct identify_state *scan, const char *path) {
    size_t kept = strchr("/~$", path[0]) ? 0 : strlen(scan->folder);
    struct hr_text folder = {scan->folder, sizeof scan->folder, kept};
    hr_text_add(&folder, path);
    hr_text_add(&folder, "/");
}

static void scan_line(struct identify_state *scan, const char *line);

static void scan_command(struct identify_state *scan, const struct hr_word *words, size_t count) {
    struct hr_target target = hr_target_find(&(struct hr_command){words, count, is_executable, scan});
    if (scan->parameters)
        hr_parameters_scan(scan->parameters, words, count, &target);
    if (scan->parameters && !target.line)
        return;
    if (target.line && scan->depth < MAX_DEPTH) {
        scan_line(scan, target.line);
        return;
    }
    const char *script = words[target.script].text,
               *name = hr_is_assignment(script) ? script : hr_base_name(script);
    struct name_builder *builder = begin_command(scan, name, target.is_inline);
    for (size_t at = target.program + 1; at < target.script; at++)
        if (!hr_listed("-m -jar -u", words[at].text))
            add_argument(builder, words[at].text, false);
    words += target.script;
    count -= target.script;
    size_t subcommand = hr_subcommand_find(words, count, !*hr_extension(name));
    for (size_t at = 1; at < count; at++) {
        scan->passes_folder =
            at == subcommand ? outranks_folder(words, count, at) : hr_listed("cd pushd", name);
        bool is_path = scan_word(scan, words, count, at);
        if (at == subcommand && (!is_path || (scan->passes_folder && scan->type == HR_FILE_FOLDER)))
            add_to_name(builder, " ", words[at].text, strlen(words[at].text), false);
        else
            add_argument(builder, words[at].text, is_path);
    }
    if (count == 2 && strcmp(name, "cd") == 0)
        change_folder(scan, words[1].text);
}

/* A simple command of a shell line, as it is gathered. */
struct simple_command {
    struct hr_word *words;
    size_t first, count; /* words before `first` are of the command around a <(...) or >(...) */
    size_t open_brackets;
    enum hr_token_kind previous;
    bool in_pattern; /* of a case */
};

static void end_command(struct identify_state *scan, struct simple_command *command,
                        const struct hr_token *token) {
    if (command->count > command->first) {
        scan_command(scan, command->words + command->first, command->count - command->first);
        scan->joint = token->kind == HR_TOKEN_PIPE ? " | " : "; ";
    }
    scan->settled = scan->output_count;
    command->count = command->first;
    if (command->open_brackets == 0 || token->kind != HR_TOKEN_BREAK)
        return;
    if (token->end[-1] == '(')
        command->open_brackets++;
    else if (token->end[-1] == ')' && --command->open_brackets == 0)
        command->first = 0;
}

static bool opens_substitution(const struct hr_token *token) {
    return token->kind == HR_TOKEN_BREAK && token->end[-1] == '(' && *token->start != '(';
}

/* $(which orca) and `command -v orca` are orca. */
static const char *without_lookup(char *word) {
    size_t opening = hr_starts_with(word, "$(") ? 2 : word[0] == '`';
    char *end = word + strlen(word), *last = strrchr(word, ' ');
    if (!opening || !last || !strchr(")`", end[-1]) || strpbrk(word, "|;&"))
        return word;
    char *first = strchr(word, ' ');
    *first = '\0';
    bool is_lookup = hr_listed("which command type realpath readlink", word + opening);
    *first = ' ';
    end[-1] = is_lookup ? '\0' : end[-1];
    return is_lookup ? last + 1 : word;
}

/* A case's patterns, and the name in a function's definition, are no commands. */
static bool skip_declaration(struct simple_command *command, const struct hr_token *token) {
    bool is_keyword = token->kind == HR_TOKEN_KEYWORD, is_break = token->kind == HR_TOKEN_BREAK;
    if (command->in_pattern) {
        command->in_pattern =
            !(is_break && *token->start == ')') && !(is_keyword && strcmp(token->word, "esac") == 0);
        return true;
    }
    command->in_pattern =
        (is_keyword && strcmp(token->word, "case") == 0) || (is_break && hr_starts_with(token->start, ";;"));
    bool opens_body = token->word && strcmp(token->word, "{") == 0 && command->count == command->first + 2 &&
                      strcmp(command->words[command->first].text, "function") == 0;
    if (opens_body || (is_break && hr_starts_with(token->start, "()")))
        command->count = command->first;
    return opens_body || (is_keyword && command->in_pattern);
}

static void gather(struct identify_state *scan, struct simple_command *command,
                   const struct hr_token *token) {
    if (token->kind == HR_TOKEN_COMMENT || skip_declaration(command, token) ||
        (token->kind == HR_TOKEN_KEYWORD && !hr_program_is_minor(token->word)))
        return;
    if (token->word && command->previous == HR_TOKEN_READ) {
        offer_input(scan, token->word, token->expands);
    } else if (token->word && command->previous == HR_TOKEN_WRITE) {
        note_output(scan, token->word);
    } else if (token->word && command->previous != HR_TOKEN_HERE) {
        command->words[command->count++] = (struct hr_word){without_lookup(token->word), token->expands};
    } else if (command->open_brackets == 0 && opens_substitution(token)) {
        command->first = command->count;
        command->open_brackets = 1;
    } else if (token->kind == HR_TOKEN_PIPE || token->kind == HR_TOKEN_BREAK ||
               token->kind == HR_TOKEN_LINE_END || token->kind == HR_TOKEN_END) {
        end_command(scan, command, token);
    }
    command->previous = token->kind;
}

static void scan_line(struct identify_state *scan, const char *line) {
    size_t length = strlen(line), most = length + 1;
    struct simple_command command = {malloc(most * sizeof *command.words + length + 1)};
    if (!command.words) {
        scan->result = -ENOMEM;
        return;
    }
    scan->depth++;
    struct hr_lexer lexer = {line, (char *)(command.words + most)};
    struct hr_token token;
    do {
        token = hr_shell_next(&lexer);
        gather(scan, &command, &token);
    } while (token.kind != HR_TOKEN_END);
    scan->depth--;
    free(command.words);
}

static int scan_arguments(struct identify_state *scan, char *const *argv) {
    size_t count = 0;
    while (argv[count])
        count++;
    if (count == 0)
        return 0;
    struct hr_word *words = calloc(count, sizeof *words);
    if (!words)
        return -ENOMEM;
    for (size_t i = 0; i < count; i++)
        words[i].text = argv[i];
    scan_command(scan, words, count);
    if (scan->major.commands + scan->minor.commands == 0)
        begin_command(scan, hr_base_name(argv[0]), false);
    free(words);
    return scan->result;
}

static struct name_builder builder_over(struct hr_identity *identity) {
    identity->programs_digest = identity->arguments_digest = 0;
    return (struct name_builder){hr_text_over(identity->name, sizeof identity->name),
                                 hr_text_over(identity->arguments, sizeof identity->arguments), identity};
}

int hr_identify_line(const char *line, hr_operand_visitor *visit, void *context,
                     struct hr_identity *identity) {
    struct hr_identity minor = {0};
    struct identify_state scan = {visit, context, builder_over(identity), builder_over(&minor), "; "};
    scan_line(&scan, line);
    if (scan.major.commands == 0)
        *identity = minor;
    return scan.result < 0 || scan.major.commands > 0 ? scan.result : -ENOENT;
}

int hr_identify(char *const *argv, hr_operand_visitor *visit, void *context, struct hr_identity *identity) {
    struct hr_identity minor = {0};
    struct identify_state scan = {visit, context, builder_over(identity), builder_over(&minor), "; "};
    char **masked = hr_secrets_mask(argv);
    int result = masked ? scan_arguments(&scan, masked) : -ENOMEM;
    if (scan.major.commands == 0)
        *identity = minor;
    struct hr_text command = hr_text_over(identity->command, sizeof identity->command);
    for (size_t i = 0; result == 0 && masked[i] && !command.cut; i++) {
        hr_text_add(&command, i ? " " : "");
        hr_mask_random_words(masked[i]);
        hr_text_add_quoted(&command, masked[i]);
    }
    if (result < 0)
        *identity = (struct hr_identity){0};
    free(masked);
    return result;
}

static int visit_command_parameters(const char *command, hr_parameter_visitor *visit, void *context) {
    struct hr_identity unused;
    struct identify_state scan = {.major = builder_over(&unused),
                                  .minor = builder_over(&unused),
                                  .joint = "",
                                  .parameters = &(struct parameter_scan){visit, context}};
    scan_line(&scan, command);
    return scan.result;
}

int hr_job_parameters(const struct hr_job *job, hr_parameter_visitor *visit, void *context) {
    int result = job->command ? visit_command_parameters(job->command, visit, context) : 0;
    for (size_t i = 0; i < job->extra_count; i++)
        if (!hr_attribute_find(job->extra[i].key))
            visit(&job->extra[i], context);
    return result;
}
