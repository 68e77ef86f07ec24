#include "estimate/script.h"
#include "os/cleanup.h"
#include "text/lines.h"
#include <errno.h>
#include <headroom/shell.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

enum { MAX_COMMAND_BYTES = 16384 };

struct reader {
    struct script *script;
    bool has_syntax, in_body;
    FILE *body; /* takes the lines from the first command on */
};

/* What follows the marker, if this is a directive. Both schedulers' lines may stand in one script. */
static char *directive_of(struct reader *reader, char *line) {
    bool is_slurm = strncmp(line, "#SBATCH", 7) == 0, is_pbs = strncmp(line, "#PBS", 4) == 0;
    char *rest = is_slurm ? line + 7 : line + 4;
    enum request_syntax syntax = is_slurm ? SYNTAX_SLURM : SYNTAX_PBS;
    if (!(is_slurm || is_pbs) || !strchr(" \t", *rest) ||
        (reader->has_syntax && syntax != reader->script->syntax))
        return NULL;
    reader->has_syntax = true;
    reader->script->syntax = syntax;
    return rest;
}

/* Cuts the body where the shell would: a command goes on through quotes, substitutions and here-documents. */
static int split_commands(struct script *script, const char *body) {
    AUTO_FREE char *storage = malloc(strlen(body) + 1);
    if (!storage)
        return -ENOMEM;
    for (struct hr_lexer lexer = {body, storage}; *lexer.at && script->command_count < SCRIPT_MAX_COMMANDS;) {
        struct hr_token first = hr_shell_next(&lexer), last = first;
        bool has_word = false;
        for (; last.kind != HR_TOKEN_LINE_END && last.kind != HR_TOKEN_END; last = hr_shell_next(&lexer))
            has_word |= last.kind == HR_TOKEN_WORD;
        if (!has_word)
            continue;
        size_t length = MIN((size_t)(last.end - first.start), MAX_COMMAND_BYTES);
        if (!(script->commands[script->command_count++] = strndup(first.start, length)))
            return -ENOMEM;
    }
    return 0;
}

static int read_line(struct reader *reader, struct lines *lines, char *line, struct error *error) {
    struct script *script = reader->script;
    char *directive = directive_of(reader, line), *words[SCRIPT_MAX_WORDS + 1];
    reader->in_body |= !strchr("#", line[strspn(line, " \t")]);
    if (reader->in_body && directive && !script->ignored_line)
        script->ignored_line = lines_number(lines);
    if (reader->in_body)
        fprintf(reader->body, "%s\n", line);
    if (reader->in_body || !directive)
        return 0;
    AUTO_FREE char *storage = malloc(strlen(directive) + 1);
    if (!storage)
        return error_errno(error, -ENOMEM, "cannot read %s", script->path);
    struct error cause;
    hr_shell_words(&(struct hr_lexer){directive, storage, HR_SHELL_WORDS}, words, SCRIPT_MAX_WORDS);
    if (directives_read(&script->directives, script->syntax, words, &cause) < 0)
        return lines_refuse(lines, error, "%s", cause.text);
    return 0;
}

static int read_lines(struct reader *reader, struct error *error) {
    CLEANUP(lines_close) struct lines *lines = NULL;
    int result = lines_open(&lines, reader->script->path, error);
    size_t bytes = 0;
    for (char *line; result >= 0 && (result = lines_next(lines, &line, error)) > 0;) {
        if ((bytes += strlen(line)) > SCRIPT_MAX_BYTES)
            return error_set(error, -EFBIG, "%s is over %d MiB, too large for a job script",
                             reader->script->path, SCRIPT_MAX_BYTES >> 20);
        result = read_line(reader, lines, line, error);
    }
    return result;
}

static int read_file(struct reader *reader, struct error *error) {
    AUTO_FREE char *body = NULL;
    size_t size;
    reader->body = open_memstream(&body, &size);
    int result = reader->body ? read_lines(reader, error) : 0;
    if (!reader->body || fclose(reader->body) != 0 ||
        (result == 0 && split_commands(reader->script, body) < 0))
        return error_errno(error, -ENOMEM, "cannot read %s", reader->script->path);
    return result;
}

static bool is_file(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

/* The script is the first file that is not the value of an option for files. Options before it win over its
 * own. */
static int read_submission(struct reader *reader, char **argv, struct error *error) {
    size_t at = 1;
    while (argv[at] && (!is_file(argv[at]) || (strlen(argv[at - 1]) == 2 && argv[at - 1][0] == '-' &&
                                               strchr("oeiF", argv[at - 1][1]))))
        at++;
    if (!argv[at])
        return error_set(error, -ENOENT, "%s is given no job script that exists", argv[0]);
    reader->script->path = argv[at];
    int result = read_file(reader, error);
    char *path = argv[at];
    argv[at] = NULL;
    if (result == 0)
        result = directives_read(&reader->script->directives, reader->script->syntax, argv + 1, error);
    argv[at] = path;
    return result < 0 ? result : 1;
}

int script_read(struct script *script, char **argv, struct error *error) {
    const char *program = basename(argv[0]);
    bool is_qsub = strcmp(program, "qsub") == 0;
    *script = (struct script){.path = argv[0], .syntax = is_qsub ? SYNTAX_PBS : SYNTAX_SLURM};
    struct reader reader = {script, .has_syntax = is_qsub || strcmp(program, "sbatch") == 0};
    int result = 0;
    if (reader.has_syntax) {
        result = read_submission(&reader, argv, error);
    } else if (is_file(argv[0])) {
        result = read_file(&reader, error);
        /* A program that cannot be read as text is an ordinary command. */
        if (result == 0 || (!reader.has_syntax && access(argv[0], X_OK) == 0))
            result = reader.has_syntax;
    }
    if (result > 0 && !script->directives.name[0])
        snprintf(script->directives.name, sizeof script->directives.name, "%s", basename(script->path));
    return result;
}

void script_clear(struct script *script) {
    while (script->command_count > 0)
        free(script->commands[--script->command_count]);
}
