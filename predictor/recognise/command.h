/* The steps that read a command: its launchers, its program, its parameters and its secrets. */
#pragma once

#include <headroom/attributes.h>
#include <headroom/identity.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* programs.c */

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

/* launchers.c */

/* A simple command, of at least one word. */
struct hr_command {
    const struct hr_word *words;
    size_t count;
    bool (*is_executable)(const struct hr_word *word, void *context); /* NULL if files cannot be seen */
    void *context;
};

struct hr_target hr_target_find(const struct hr_command *command);

/* parameters.c */

/* Starts as {visit, context}. */
struct parameter_scan {
    hr_parameter_visitor *visit;
    void *context;
    size_t commands, count;
    uint64_t names[HR_MAX_PARAMETERS]; /* hashes of those used so far */
};

/* Visits the parameters of one simple command. If it only hands a line to a shell, those are its variables.
 */
void hr_parameters_scan(struct parameter_scan *scan, const struct hr_word *words, size_t count,
                        const struct hr_target *target);

/* Whether a text is a path or a file's name. */
bool hr_looks_like_file(const char *text);

/* How surely a parameter of this name is a number of threads. */
enum thread_option { NOT_THREADS, MAYBE_THREADS, THREADS };
enum thread_option hr_thread_option(const char *name);

/* secrets.c */

/* Returns a copy of `argv` in one block for free(), or NULL. */
char **hr_secrets_mask(char *const *argv);

/* The same for a shell line. */
char *hr_secrets_mask_line(const char *line);

/* identity.c */

/* Gives the name and arguments of a shell line that has no secrets left. -ENOENT if it does no real work, and
 * is named by its minor commands. */
int hr_identify_line(const char *line, hr_operand_visitor *visit, void *context,
                     struct hr_identity *identity);
