#include "batch/task_notes.h"

#include "text/units.h"
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t"
#define MARK "headroom:"

const char *task_notes_next_unquoted(const char *at) {
    char quote = *at == '\'' || *at == '"' ? *at++ : 0;
    while (*at && *at != quote) {
        at += *at == '\\' && quote != '\'' && at[1] ? 2 : 1;
        if (!quote)
            return at;
    }
    return *at ? at + 1 : at;
}

const char *task_notes_split(char *line) {
    for (char *at = line; *at; at = (char *)task_notes_next_unquoted(at)) {
        if (*at != '#' || at == line || !strchr(BLANKS, at[-1]))
            continue;
        const char *comment = at + 1 + strspn(at + 1, BLANKS);
        if (strncasecmp(comment, MARK, strlen(MARK)) != 0)
            continue;
        while (at > line && strchr(BLANKS, at[-1]))
            *--at = '\0';
        return comment + strlen(MARK);
    }
    return "";
}

/* Unquotes the next word in place, and moves `rest` past it. Gives NULL at the end, or at a further comment.
 */
static int take_word(char **rest, char **word, struct error *error) {
    char *from = *rest + strspn(*rest, BLANKS), *to = from, quote = 0;
    *word = *from && *from != '#' ? from : NULL;
    for (; *word && *from && (quote || !strchr(BLANKS, *from)); from++) {
        if (quote ? *from == quote : *from == '\'' || *from == '"')
            quote = quote ? 0 : *from;
        else if (*from == '\\' && from[1] && (!quote || (quote == '"' && strchr("\"\\$`", from[1]))))
            *to++ = *++from;
        else
            *to++ = *from;
    }
    *rest = *word && *from ? from + 1 : from;
    *to = '\0';
    return quote ? error_set(error, -EINVAL, "a %c after \"# headroom:\" is not closed", quote) : 0;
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
    int result;
    for (char *option; (result = take_word(&notes, &option, error)) == 0 && option;) {
        char *value = strchr(option, '=');
        if (value)
            *value++ = '\0';
        else if (take_word(&notes, &value, error) < 0)
            return -EINVAL;
        if (!value || !*value)
            return error_set(error, -EINVAL, "%s needs a value", option);
        if (apply(task, option, value, error) < 0)
            return -EINVAL;
    }
    return result;
}
