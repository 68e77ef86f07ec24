#include "batch/task_notes.h"

#include "text/units.h"
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t"
#define MARK "headroom:"

const char *task_notes_split(char *line) {
    char quote = 0;
    for (char *at = line; *at; at++) {
        if (*at == '\\' && quote != '\'' && at[1]) {
            at++;
        } else if (quote ? *at == quote : *at == '\'' || *at == '"') {
            quote = quote ? 0 : *at;
        } else if (!quote && *at == '#' && at > line && strchr(BLANKS, at[-1])) {
            const char *comment = at + 1 + strspn(at + 1, BLANKS);
            if (strncasecmp(comment, MARK, strlen(MARK)) != 0)
                continue;
            while (at > line && strchr(BLANKS, at[-1]))
                *--at = '\0';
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

int task_notes_apply(struct task *task, char *notes, struct error *error) {
    for (char *rest, *option = strtok_r(notes, BLANKS, &rest); option;
         option = strtok_r(NULL, BLANKS, &rest)) {
        char *equals = strchr(option, '='), *value = equals ? equals + 1 : strtok_r(NULL, BLANKS, &rest);
        if (equals)
            *equals = '\0';
        if (!value || !*value)
            return error_set(error, -EINVAL, "%s needs a value", option);
        if (apply(task, option, value, error) < 0)
            return -EINVAL;
    }
    return 0;
}
