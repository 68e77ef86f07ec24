/* What is known of particular programs: which run a script, which have subcommands, and what they write. */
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

/* If the target's program is an interpreter, fills in what it runs. */
void hr_script_find(const struct hr_word *words, size_t count, struct hr_target *target);

bool hr_is_interpreter(const char *path);

/* Such as cd, echo and cat, which do not name a line in which anything else runs. */
bool hr_program_is_minor(const char *name);

/* Such as gzip and git, to which a script or a program is a file like any other. */
bool hr_program_takes_any_file(const char *name);

/* Such as index and build, which are subcommands even beside a file of that name. */
bool hr_is_verb(const char *word);

/* Where the word is that would be the subcommand of words[0], if no file has its name; 0 if there is none. */
size_t hr_subcommand_find(const struct hr_word *words, size_t count, bool after_options);

/* Whether words[at] names something that the program at words[0] writes. */
bool hr_word_is_output(const struct hr_word *words, size_t count, size_t at);
