#include "batch/task_notes.h"

#include "text/units.h"
#include <errno.h>
#include <headroom/shell.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t"
#define MARK "headroom:"

const char *task_notes_split(char *line, char *storage) {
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

static int parse_cpus(const char *text, double *cpus, struct error *error) {
    char *end;
    *cpus = strtod(text, &end);
    return !*end && *cpus > 0 && *cpus <= 1e6
               ? 0
               : error_set(error, -EINVAL, "\"%s\" is not a number of CPUs", text);
}

static int apply(struct task *task, const char *option, const char *value, struct error *error) {
    struct hr_limits *limits = &task->work.limits;
    bool is_ceiling = strncmp(option, "--max-", strlen("--max-")) == 0;
    const char *resource = strncmp(option, "--", 2) == 0 ? option + (is_ceiling ? strlen("--max-") : 2) : "";
    if (strcmp(resource, "memory") == 0)
        return size_parse(value, is_ceiling ? &limits->ceiling_bytes : &limits->request_bytes, error);
    if (strcmp(resource, "time") == 0)
        return duration_parse(value, is_ceiling ? &limits->ceiling_sec : &limits->request_sec, error);
    if (strcmp(resource, "cpus") == 0)
        return parse_cpus(value, is_ceiling ? &limits->ceiling_cpus : &limits->request_cpus, error);
    if (strcmp(option, "--name") == 0)
        task->name = value;
    else if (strcmp(option, "--input") == 0 && !task->input)
        task->input = value;
    else
        return error_set(error, -EINVAL,
                         "\"%s\" cannot follow \"# headroom:\": use --memory, --time, --cpus, their --max- "
                         "forms, --name, or one --input",
                         option);
    return 0;
}

int task_notes_apply(struct task *task, char *storage, struct error *error) {
    struct hr_lexer lexer = {task->notes, storage, HR_SHELL_WORDS};
    for (char *option; (option = hr_shell_next(&lexer).word);) {
        char *value = strchr(option, '=');
        if (value)
            *value++ = '\0';
        else
            value = hr_shell_next(&lexer).word;
        if (lexer.open_quote)
            return error_set(error, -EINVAL, "a %c after \"# headroom:\" is not closed", lexer.open_quote);
        if (!value || !*value)
            return error_set(error, -EINVAL, "%s needs a value", option);
        if (apply(task, option, value, error) < 0)
            return -EINVAL;
    }
    return 0;
}
