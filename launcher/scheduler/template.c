#include "scheduler/template.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

bool template_expand(struct template_words *words, const char *template, const char *job,
                     const char *argument) {
    size_t count = 0, start = 0, length = 0;
    bool is_quoted = false;
    for (const char *at = template;; at++) {
        const char *value = strncmp(at, "$J", 2) == 0 ? job : strncmp(at, "$A", 2) == 0 ? argument : NULL;
        if (length + (value ? strlen(value) : 0) + 1 >= sizeof words->text ||
            count + 1 == sizeof words->at / sizeof *words->at)
            return false;
        if (value) {
            length = (size_t)(stpcpy(words->text + length, value) - words->text);
            at++;
        } else if (*at == '\'') {
            is_quoted = !is_quoted;
        } else if (*at && (*at != ' ' || is_quoted)) {
            words->text[length++] = *at;
        } else if (length > start) {
            words->text[length++] = '\0';
            words->at[count++] = words->text + start;
            start = length;
        }
        if (!*at)
            break;
    }
    words->at[count] = NULL;
    return count > 0;
}

static bool ends_like(const char *path, char *const *patterns) {
    for (; *patterns; patterns++)
        for (const char *slash = path; slash; slash = strchr(slash + 1, '/'))
            if (fnmatch(*patterns, slash + 1, FNM_PATHNAME) == 0)
                return true;
    return false;
}

size_t template_match_cgroup(const char *patterns, const char *job, const char *path) {
    struct template_words words;
    char start[PATH_MAX];
    if (!template_expand(&words, patterns, job, ""))
        return 0;
    for (size_t length = 0; path[length] == '/';) {
        length += 1 + strcspn(path + length + 1, "/\n");
        snprintf(start, sizeof start, "%.*s", (int)length, path);
        if (ends_like(start, words.at))
            return length;
    }
    return 0;
}
