/* The command lines and patterns in a scheduler's row. Words are split at spaces, except in 'quotes'. $J
 * stands for the job's id and $A for one argument. No shell sees them. The root program links this too. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct template_words {
    char *at[16]; /* ends with NULL; empty words are left out */
    char text[4096];
};

/* Returns false if there is no word, or they do not fit. */
bool template_expand(struct template_words *words, const char *template, const char *job,
                     const char *argument);

/* Returns how much of a cgroup's path ends like one of the patterns, or 0. The outermost match counts. */
size_t template_match_cgroup(const char *patterns, const char *job, const char *path);

/* As `job`, this matches every job. */
#define ANY_JOB "[0-9]*"
