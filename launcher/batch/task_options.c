/* The options that a task may give for itself, in a comment at the end of its line:
 *
 *     bwa mem ref.fa a.fq > a.sam  # headroom: --cpus 8 --memory 6G */
#include "batch/tasks.h"

#include "job/job_options.h"
#include <errno.h>
#include <headroom/shell.h>
#include <string.h>

#define BLANKS " \t"
#define MARK "headroom:"
#define UNKNOWN "unknown option " /* how options_read names one */
#define MAX_WORDS 64
#define AT(field) offsetof(struct job_options, field)

const char *task_options_split(char *line, char *storage) {
    for (struct hr_lexer lexer = {line, storage, HR_SHELL_FLAT}; *lexer.at;) {
        char *gap = line + (lexer.at - line);
        const char *start = hr_shell_next(&lexer).start;
        const char *comment = *start == '#' && start > gap ? start + 1 + strspn(start + 1, BLANKS) : "";
        if (strncasecmp(comment, MARK, strlen(MARK)) == 0) {
            *gap = '\0';
            return comment + strlen(MARK);
        }
    }
    return "";
}

/* The options of `run` that a task may give: its name, its input and its limits. */
static void list_allowed(struct option_spec allowed[OPTIONS_MAX]) {
    for (const struct option_spec *spec = job_option_table; spec->name; spec++)
        if (spec->offset == AT(config.hints.name) || spec->offset == AT(inputs) ||
            spec->offset - AT(config.limits) < sizeof(struct hr_limits))
            *allowed++ = *spec;
    *allowed = (struct option_spec){0};
}

int task_options_apply(struct task *task, char *storage, struct error *error) {
    struct hr_lexer lexer = {task->options, storage, HR_SHELL_WORDS};
    char *words[MAX_WORDS + 2] = {MARK}, **rest = NULL;
    size_t count = hr_shell_words(&lexer, words + 1, MAX_WORDS);
    if (lexer.open_quote)
        return error_set(error, -EINVAL, "a %c after \"# headroom:\" is not closed", lexer.open_quote);
    if (count == 0)
        return 0;
    struct job_options options = {.config = {.hints.name = task->name, .limits = task->work.limits}};
    struct option_spec allowed[OPTIONS_MAX];
    struct error cause = {"--help"};
    list_allowed(allowed);
    if (options_read(allowed, true, words, &options, &rest, &cause) < 0 && strncmp(cause.text, "--", 2) == 0)
        return error_set(error, -EINVAL, "%s", cause.text);
    const char *bad = !rest   ? cause.text + (strstr(cause.text, UNKNOWN) ? strlen(UNKNOWN) : 0)
                      : *rest ? *rest
                      : options.inputs.count > 1 ? "--input"
                      : count == MAX_WORDS       ? words[count]
                                                 : NULL;
    if (bad)
        return error_set(error, -EINVAL,
                         "\"%s\" cannot follow \"# headroom:\": use --memory, --time, --cpus, their --max- "
                         "forms, --name, or one --input",
                         bad);
    task->name = options.config.hints.name;
    task->input = options.inputs.words[0];
    task->work.limits = options.config.limits;
    return 0;
}
