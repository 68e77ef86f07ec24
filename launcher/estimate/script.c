#include "estimate/script.h"
#include "os/cleanup.h"
#include "text/lines.h"
#include <errno.h>
#include <headroom/shell.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

enum { MAX_COMMAND_BYTES = 16384 };

struct script_reader {
    struct script *script;
    bool in_body;
    FILE *body; /* takes the lines from the first command on */
};

/* What follows the marker, if this is a directive. Several schedulers' lines may stand in one script. */
static char *directive_of(struct directives *directives, char *line) {
    for (size_t i = 0; i < SCHEDULER_COUNT; i++) {
        const char *marker = schedulers[i]->directive_marker;
        if (marker && strncmp(line, marker, strlen(marker)) == 0 && strchr(" \t", line[strlen(marker)]) &&
            (!directives->scheduler || directives->scheduler == schedulers[i])) {
            directives->scheduler = schedulers[i];
            return line + strlen(marker);
        }
    }
    return NULL;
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

static int read_line(struct script_reader *reader, struct lines *lines, char *line, struct error *error) {
    struct script *script = reader->script;
    char *directive = directive_of(&script->directives, line), *words[SCRIPT_MAX_WORDS + 1];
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
    if (directives_read(&script->directives, words, &cause) < 0)
        return lines_refuse(lines, error, "%s", cause.text);
    return 0;
}

static int read_lines(struct script_reader *reader, struct error *error) {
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

static int read_file(struct script_reader *reader, struct error *error) {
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
static int read_submission(struct script_reader *reader, char **argv, struct error *error) {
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
        result = directives_read(&reader->script->directives, argv + 1, error);
    argv[at] = path;
    return result < 0 ? result : 1;
}

int script_read(struct script *script, char **argv, struct error *error) {
    *script = (struct script){.path = argv[0]};
    struct script_reader reader = {script};
    for (size_t i = 0; i < SCHEDULER_COUNT && !script->directives.scheduler; i++)
        if (schedulers[i]->submit_command && strcmp(basename(argv[0]), schedulers[i]->submit_command) == 0)
            script->directives.scheduler = schedulers[i];
    int result = 0;
    if (script->directives.scheduler) {
        result = read_submission(&reader, argv, error);
    } else if (is_file(argv[0])) {
        result = read_file(&reader, error);
        /* A program that cannot be read as text is an ordinary command. */
        if (result == 0 || (!script->directives.scheduler && access(argv[0], X_OK) == 0))
            result = script->directives.scheduler != NULL;
    }
    if (result > 0 && !script->directives.name[0])
        snprintf(script->directives.name, sizeof script->directives.name, "%s", basename(script->path));
    return result;
}

void script_clear(struct script *script) {
    while (script->command_count > 0)
        free(script->commands[--script->command_count]);
}
