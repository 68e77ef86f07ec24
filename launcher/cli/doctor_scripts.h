/* Finds where a site's shell scripts call headroom. They are read, and never run. */
#pragma once

#include <limits.h>
#include <stdbool.h>

/* A script that calls headroom. */
struct calling_script {
    char path[PATH_MAX];
    char search_path[PATH_MAX]; /* where it looks for programs; empty if it does not say */
    char program[PATH_MAX];     /* headroom, if the script gives its whole path */
};

/* A file's text without its comments, for free(), or NULL. */
char *script_read_code(const char *path);

/* Whether a script that matches the pattern calls `headroom hook STAGE`, itself or through others. */
bool script_find_hook(const char *pattern, const char *stage, struct calling_script *caller);
