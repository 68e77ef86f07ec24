/* A submit command's options, from its command line, the environment and the script, read as that command
 * reads them. The environment is the caller's own. */
#pragma once

#include "scheduler/script_text.h"
#include "text/argv.h"

/* It points into itself, so it cannot be copied. */
struct submission {
    struct directives directives; /* of the first component */
    struct directive_notes notes;
    size_t script_index;     /* in argv; 0 if the script comes on stdin or by --wrap */
    const char *path;        /* argv[script_index], or NULL */
    char *text;              /* the script, or the command that stands for it; NULL if it was not read */
    bool is_wrapped;         /* `text` is such a command */
    bool was_loaded;         /* from `path`, and not given by the caller */
    size_t component_count;  /* above 1 in a heterogeneous job */
    bool has_unknown_option; /* so that even the script's place in argv is a guess */
    struct argv given;       /* for submission_option */
    size_t depth;
    bool is_first_component;
};

/* `argv` starts with the submit command and ends with NULL. Without `text`, the script is read from the file
 * that `argv` names, if that is a regular one. Returns -EINVAL for what the command itself would refuse.
 * Call submission_clear after any result. */
int submission_read(struct submission *submission, const struct scheduler *scheduler, char *const *argv,
                    const char *text, struct error *error);
void submission_clear(struct submission *submission);

/* The value that counts for an option, by its whole long name without dashes, or by its letter if it has no
 * other. It is "" for an option without a value, and NULL for one that was not given. */
const char *submission_option(const struct submission *submission, const char *name);

/* For a row's hooks. They read the script by other options, and a file of options if it exists. */
int submission_read_lines(struct submission *submission, const struct submit_command *command,
                          const char *marker, struct error *error);
int submission_read_file(struct submission *submission, const char *path, struct error *error);
