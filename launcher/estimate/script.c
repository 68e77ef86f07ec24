/* A batch job's script: what it asks for, and the commands that it runs. */
#include "estimate/estimate.h"
#include "os/cleanup.h"
#include "text/json.h"
#include <errno.h>
#include <headroom/attributes.h>
#include <headroom/shell.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

enum { MAX_COMMAND_BYTES = 16384 };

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

static bool is_file(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

/* PBS and Grid Engine both have a qsub. The script's own lines tell which is meant, or else the options do.
 */
static const struct scheduler *find_submitter(char **argv, const char *input) {
    const struct scheduler *named = NULL;
    for (size_t i = 0; i < SCHEDULER_COUNT && !named; i++)
        if (schedulers[i]->submit && strcmp(basename(argv[0]), schedulers[i]->submit->name) == 0)
            named = schedulers[i];
    if (named != &scheduler_pbs)
        return named;
    const struct scheduler *marked = input ? script_text_detect(input) : NULL;
    bool is_grid_engine = getenv("SGE_ROOT");
    for (char **word = argv + 1; *word && !marked; word++) {
        AUTO_FREE char *text = NULL;
        struct error ignored;
        if (is_file(*word) && script_text_load(*word, &text, &ignored) == 0)
            marked = script_text_detect(text);
        is_grid_engine |= strcmp(*word, "-pe") == 0 || strcmp(*word, "-cwd") == 0 || strstr(*word, "h_rt=") ||
                          strstr(*word, "h_vmem=");
    }
    return marked == &scheduler_sge || (is_grid_engine && marked != named) ? &scheduler_sge : named;
}

static int read_submission(struct submission *submission, char **argv, struct error *error) {
    AUTO_FREE char *input = NULL;
    int result = submission_read(submission, find_submitter(argv, NULL), argv, NULL, error);
    if (result < 0 || submission->text)
        return result;
    if (!submission->path && !isatty(STDIN_FILENO) && (result = script_text_load("-", &input, error)) < 0)
        return result;
    if (!input || !*input)
        return error_set(error, -ENOENT, "%s is given no job script that exists", argv[0]);
    submission_clear(submission);
    return submission_read(submission, find_submitter(argv, input), argv, input, error);
}

/* Returns 0 for a file that is no job script. */
static int read_file(struct submission *submission, char *path, struct error *error) {
    AUTO_FREE char *text = NULL;
    int result = script_text_load(path, &text, error);
    /* A program that cannot be read as text is an ordinary command. */
    if (result < 0)
        return access(path, X_OK) == 0 && !(text && script_text_detect(text)) ? 0 : result;
    const struct scheduler *scheduler = script_text_detect(text);
    if (!scheduler)
        return 0;
    result = submission_read(submission, scheduler, (char *[]){"", path, NULL}, text, error);
    return result < 0 ? result : 1;
}

int script_read(struct script *script, char **argv, struct error *error) {
    struct submission *submission = &script->submission;
    *script = (struct script){0};
    bool is_submitted = find_submitter((char *[]){argv[0], NULL}, NULL);
    int result = is_submitted       ? read_submission(submission, argv, error)
                 : is_file(argv[0]) ? read_file(submission, argv[0], error)
                                    : 0;
    if (result < 0 || !submission->text)
        return result;
    static char *const none[] = {NULL};
    script->arguments = !is_submitted              ? argv + 1
                        : submission->script_index ? argv + submission->script_index + 1
                                                   : none;
    script->directives = submission->directives;
    script->path = submission->path ? submission->path : script->directives.name;
    if (script_options_read(&script->options, submission->text, script->path, error) < 0)
        message_print("%s", error->text);
    if (split_commands(script, submission->text) < 0)
        return error_errno(error, -ENOMEM, "cannot read %s", script->path);
    return 1;
}

void script_print_notes(const struct script *script) {
    const struct directive_notes *notes = &script->submission.notes;
    for (size_t i = 0; i < MIN(notes->count, DIRECTIVE_MAX_NOTES); i++)
        message_print("%s", notes->lines[i]);
    if (notes->count > DIRECTIVE_MAX_NOTES)
        message_print("%s: and %zu more such notes", script->path, notes->count - DIRECTIVE_MAX_NOTES);
}

json_t *script_json(const struct script *script) {
    const struct directives *directives = &script->directives;
    const struct directive_notes *notes = &script->submission.notes;
    const struct job_shape *shape = &directives->shape;
    struct hr_request request = directives_request(directives);
    const struct hr_attribute values[] = {
        {"scheduler", request_syntax_names[directives->scheduler->syntax]},
        {"name", directives->name},
        {"queue", directives->queue},
        {"account", directives->account},
        {"qos", directives->qos},
        {"nodes", NULL, shape->nodes},
        {"tasks", NULL, shape->tasks},
        {"cpus_per_task", NULL, shape->task_cpus},
        {"cpus", NULL, shape->cpus},
        {"gpus", NULL, shape->gpus},
        {"requested_memory", NULL, (double)request.memory_bytes},
        {"requested_walltime", NULL, request.time_sec},
    };
    json_t *object = json_object(), *list = json_array();
    for (const struct hr_attribute *at = values; at < values + COUNT_OF(values); at++)
        json_object_set_new(object, at->key,
                            at->text && *at->text ? json_text(at->text)
                                                  : json_number(at->number > 0 ? at->number : NAN));
    for (size_t i = 0; i < MIN(notes->count, DIRECTIVE_MAX_NOTES); i++)
        json_array_append_new(list, json_text(notes->lines[i]));
    json_object_set_new(object, "exclusive", json_boolean(directives->is_exclusive));
    json_object_set_new(object, "notes", list);
    return object;
}

void script_clear(struct script *script) {
    submission_clear(&script->submission);
    script_options_release(&script->options);
    while (script->command_count > 0)
        free(script->commands[--script->command_count]);
}
