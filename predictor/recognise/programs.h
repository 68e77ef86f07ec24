/* What is known of particular programs: which only start another, which run a script, and what they write. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct hr_word {
    const char *text;
    bool expands;
};

/* Where the real work is named in a simple command. Positions count its words. */
struct hr_target {
    size_t program;   /* past any wrappers */
    size_t script;    /* the script, module, jar or class; `program` if there is none */
    const char *line; /* the line that a shell was given, else NULL */
    bool is_inline;   /* the program is given as text, as with python -c */
};

/* `count` is at least 1. */
struct hr_target hr_target_find(const struct hr_word *words, size_t count);

/* Such as cd, echo and cat, which do not name a line in which anything else runs. */
bool hr_program_is_minor(const char *name);

/* Whether a plain first word after this program could be a subcommand. */
bool hr_program_has_subcommands(const char *name);

/* Whether words[at] names something that the program at words[0] writes. */
bool hr_word_is_output(const struct hr_word *words, size_t count, size_t at);
