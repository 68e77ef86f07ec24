#include "scheduler/directives.h"

#include "text/values.h"
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

const char *directive_name(struct directives *directives, void *name, const char *text) {
    (void)directives;
    return snprintf(name, DIRECTIVE_NAME_SIZE, "%s", text) > 0 ? NULL : "a name";
}

/* "D-H" and "D-H:M" start with days. */
const char *directive_time(struct directives *directives, void *seconds, const char *text) {
    double unit_sec = directives->scheduler->bare_sec, given_sec = 0;
    bool is_endless = strcasecmp(text, "unlimited") == 0 || strcasecmp(text, "infinite") == 0 ||
                      strcmp(text, "-1") == 0 || (*text && text[strspn(text, "0:-")] == '\0');
    char clock[64];
    const char *colon = strchr(text, ':');
    const char *padding = !strchr(text, '-') ? "" : !colon ? ":00:00" : strchr(colon + 1, ':') ? "" : ":00";
    if (!is_endless && (TEXT_SET(clock, "%s%s", text, padding) >= (int)sizeof clock ||
                        !value_duration(clock, unit_sec, &given_sec)))
        return "a time limit, such as 1:30:00";
    *(double *)seconds = unit_sec * ceil(given_sec / unit_sec);
    return NULL;
}

const char *directive_memory(struct directives *directives, void *bytes, const char *text) {
    memset(directives->memory_bytes, 0, sizeof directives->memory_bytes);
    return value_size(text, directives->scheduler->bare_bytes, bytes) ? NULL
                                                                      : "an amount of memory, such as 4gb";
}

/* A range of nodes, such as "2-4", counts as its least. */
const char *directive_count(struct directives *directives, void *count, const char *text) {
    char *end;
    long number = strtol(text, &end, 10);
    bool is_whole = *end == '\0' || (count == &directives->nodes && *end == '-');
    *(double *)count = (double)number;
    return number > 0 && number <= 100000000 && is_whole ? NULL : "a count, such as 4";
}

const char *directive_apply(struct directives *directives, const struct directive *row, const char *text) {
    TEXT_SET(directives->bad_value, "%s", text);
    return row->read(directives, (char *)directives + row->offset, text);
}

/* If `words[*at]` is the option, in any of the forms "--name=V", "--name V", "-nV" and "-n V", returns its
 * value and leaves `*at` on its last word. */
static const char *match(char *const *words, size_t *at, const struct directive *row) {
    const char *word = words[*at];
    if (row->name && strncmp(word, "--", 2) == 0 && strncmp(word + 2, row->name, strlen(row->name)) == 0) {
        const char *rest = word + 2 + strlen(row->name);
        if (*rest)
            return *rest == '=' ? rest + 1 : NULL;
    } else if (!row->letter || word[0] != '-' || word[1] != row->letter) {
        return NULL;
    } else if (word[2]) {
        return word + 2;
    }
    return words[*at + 1] ? words[++*at] : "";
}

int directives_read(struct directives *directives, char *const *words, struct error *error) {
    for (size_t at = 0; words[at]; at++) {
        /* Pasting from a web page or a document turns hyphens into these dashes. */
        if (strncmp(words[at], "\u2013", 3) == 0 || strncmp(words[at], "\u2014", 3) == 0)
            return error_set(error, -EINVAL,
                             "\"%.80s\" starts with a typographic dash: retype it with hyphens", words[at]);
        const struct directive *row = directives->scheduler->directives;
        const char *value = NULL;
        while (row->read && !(value = match(words, &at, row)))
            row++;
        const char *wanted = value ? directive_apply(directives, row, value) : NULL;
        if (wanted)
            return error_set(error, -EINVAL, "\"%s\" is not %s", directives->bad_value, wanted);
    }
    return 0;
}

static double count_node_tasks(const struct directives *directives) {
    double spread = ceil(directives->tasks / fmax(directives->nodes, 1));
    return fmax(directives->node_tasks ? directives->node_tasks : spread, 1);
}

struct hr_request directives_request(const struct directives *directives) {
    const double *each = directives->memory_bytes;
    double cpus = count_node_tasks(directives) * fmax(directives->task_cpus, 1);
    double bytes =
        each[MEMORY_PER_NODE] + cpus * each[MEMORY_PER_CPU] + directives->gpus * each[MEMORY_PER_GPU];
    return (struct hr_request){fmin(bytes, 0x1p62), directives->time_sec, cpus};
}

struct request_form directives_form(const struct directives *directives) {
    struct request_form form = {directives->scheduler->syntax, .gpus = directives->gpus,
                                .tasks = count_node_tasks(directives)};
    for (enum memory_basis basis = 0; basis < MEMORY_BASIS_COUNT; basis++)
        if (directives->memory_bytes[basis] > 0)
            form.basis = basis;
    memcpy(form.chunks, directives->chunks, sizeof form.chunks);
    return form;
}
