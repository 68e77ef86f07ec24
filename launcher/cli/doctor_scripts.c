#include "cli/doctor_scripts.h"

#include "os/cleanup.h"
#include "scheduler/notation.h"
#include <glob.h>
#include <string.h>

/* How many of a site's own scripts may lie between Slurm and the one that calls headroom. */
#define MAX_CALL_DEPTH 2

#define WORD_ENDS " \t\n\"';&|()<>="

char *script_read_code(const char *path) {
    struct stat status;
    char *text = notation_read_file(path, &status);
    for (char *at = text; at && (at = strchr(at, '#')); at++)
        if (at == text || strchr(" \t\n", at[-1]))
            memset(at, ' ', strcspn(at, "\n"));
    return text;
}

/* The last PATH that is set before `call`. One that holds a variable is not known. */
static void read_search_path(const char *text, const char *call, struct calling_script *caller) {
    *caller->search_path = '\0';
    for (const char *at = text; (at = strstr(at, "PATH")) && at < call; at++) {
        const char *sign = at + strlen("PATH") + strspn(at + strlen("PATH"), " "),
                   *value = sign + strspn(sign, "= \"'");
        if (*sign == '=' && (at == text || strchr(WORD_ENDS, at[-1])) && strchr("/$", *value))
            TEXT_SET(caller->search_path, "%.*s", (int)strcspn(value, WORD_ENDS), value);
    }
    if (strchr(caller->search_path, '$'))
        *caller->search_path = '\0';
}

#define HOOK_CALL "headroom hook "

/* Fills in all of `caller` but its path. */
static bool find_call(const char *text, const char *stage, struct calling_script *caller) {
    for (const char *at = text; at && (at = strstr(at, HOOK_CALL)); at++) {
        const char *start = at, *word = strstr(at, stage);
        if (!word || word > strchrnul(at, '\n') || word[-1] != ' ')
            continue;
        while (start > text && !strchr(WORD_ENDS, start[-1]))
            start--;
        TEXT_SET(caller->program, "%.*s", *start == '/' ? (int)strcspn(start, WORD_ENDS) : 0, start);
        read_search_path(text, at, caller);
        return true;
    }
    return false;
}

/* A site's own script may call ours, by a path, a pattern or a folder. Only paths that look like a hook's are
 * followed, since a prolog also names file systems that are slow to list. */
static bool find_caller(const char *pattern, const char *stage, int depth, struct calling_script *caller) {
    CLEANUP(globfree) glob_t paths = {0};
    glob(pattern, GLOB_MARK, NULL, &paths);
    for (size_t i = 0; i < paths.gl_pathc; i++) {
        const char *path = paths.gl_pathv[i];
        char next[PATH_MAX];
        AUTO_FREE char *text = script_read_code(path);
        TEXT_SET(caller->path, "%s", path);
        TEXT_SET(next, "%s*", path);
        if (find_call(text, stage, caller) ||
            (depth > 0 && path[strlen(path) - 1] == '/' && find_caller(next, stage, depth - 1, caller)))
            return true;
        for (char *rest = text, *word; depth > 0 && (word = strsep(&rest, WORD_ENDS));)
            if (*word == '/' &&
                (strstr(word, "headroom") || strstr(word, "prolog") || strstr(word, "epilog")) &&
                find_caller(word, stage, depth - 1, caller))
                return true;
    }
    return false;
}

bool script_find_hook(const char *pattern, const char *stage, struct calling_script *caller) {
    return find_caller(pattern, stage, MAX_CALL_DEPTH, caller);
}
