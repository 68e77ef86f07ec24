#include "text/task_name.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#define HEX4 "[0-9a-f][0-9a-f][0-9a-f][0-9a-f]"
#define UUID HEX4 HEX4 "-" HEX4 "-" HEX4 "-" HEX4 "-" HEX4 HEX4 HEX4
#define UUID_LENGTH 36

/* The length of the text before `ending` or any of `stops`. */
static size_t length_to(const char *text, const char *ending, const char *stops) {
    size_t length = strcspn(text, stops);
    const char *end = memmem(text, length, ending, strlen(ending));
    return end ? (size_t)(end - text) : length;
}

/* Snakemake's Slurm plugin writes "rule_NAME_wildcards_..." as the comment, and logs under "rule_NAME/". */
static const char *find_rule(const char *comment) {
    for (const char *at = comment; at && (at = strstr(at, "rule_")); at++)
        if (at == comment || strchr(" '\"=/", at[-1]))
            return at + strlen("rule_");
    return NULL;
}

const char *task_name(const char *name, const char *comment, char *buffer, size_t size) {
    size_t whole = name ? strlen(name) : 0, length = 0;
    const char *task = name;
    if (whole >= UUID_LENGTH && fnmatch(UUID, name + whole - UUID_LENGTH, 0) == 0) {
        if ((task = find_rule(comment)))
            length = length_to(task, "_wildcards_", " '\"/");
        else if (whole > UUID_LENGTH)
            task = name, length = whole - UUID_LENGTH - 1;
        else if (comment && !strchr(comment, ' '))
            length = strlen(task = comment);
    } else if (name && strncmp(name, "snakejob.", strlen("snakejob.")) == 0) {
        length = strcspn(task += strlen("snakejob."), ".");
    } else if (name && strncmp(name, "smk-", strlen("smk-")) == 0) {
        length = strcspn(task += strlen("smk-"), "-");
    } else if (name && fnmatch("nf-[A-Za-z]*", name, 0) == 0 && strncmp(name, "nf-core", 7) != 0) {
        length = length_to(task += strlen("nf-"), "_(", " ");
    } else if (name && name[0] == 'c' && fnmatch("cromwell_" HEX4 HEX4 "_*", name, 0) == 0) {
        length = strlen(task += strlen("cromwell_12345678_"));
    }
    snprintf(buffer, size, "%.*s", (int)length, length > 0 ? task : "");
    return length > 0 ? buffer : name;
}
