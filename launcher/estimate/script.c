#include "estimate/script.h"
#include "estimate/words.h"
#include "os/cleanup.h"
#include "text/lines.h"
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

enum { MAX_COMMAND_BYTES = 16384 };

struct reader {
    struct script *script;
    bool has_syntax, in_body, continues;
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

static int add_command(struct reader *reader, char *line) {
    struct script *script = reader->script;
    size_t length = strlen(line);
    bool continued = reader->continues;
    reader->in_body = true;
    reader->continues = line[length - 1] == '\\';
    line[length - reader->continues] = '\0';
    if (script->command_count == SCRIPT_MAX_COMMANDS)
        return 0;
    script->command_count += !continued;
    char **command = &script->commands[script->command_count - 1], *joined;
    if (*command && strlen(*command) > MAX_COMMAND_BYTES)
        return 0;
    if (asprintf(&joined, "%s%.*s", *command ? *command : "", MAX_COMMAND_BYTES, line) < 0)
        return -ENOMEM;
    free(*command);
    *command = joined;
    return 0;
}

static int read_line(struct reader *reader, struct lines *lines, char *line, struct error *error) {
    struct script *script = reader->script;
    char *directive = directive_of(reader, line), first = line[strspn(line, " \t")];
    if (!directive)
        return first == '#' || !first || add_command(reader, line) == 0
                   ? 0
                   : error_errno(error, -ENOMEM, "cannot read %s", script->path);
    if (reader->in_body) {
        script->ignored_line = script->ignored_line ? script->ignored_line : lines_number(lines);
        return 0;
    }
    struct script_words words;
    struct error cause;
    script_words_split(&words, directive, "");
    if (directives_read(&script->directives, script->syntax, words.at, &cause) < 0)
        return lines_refuse(lines, error, "%s", cause.text);
    return 0;
}

static int read_file(struct reader *reader, struct error *error) {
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
