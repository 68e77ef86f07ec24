/* The commands of a shell script, as far as they can be known without running it. */
#pragma once

#include "text/options.h"

#define SCRIPT_MAX_WORDS 64

/* In a word, this stands for a part whose value is known only when the script runs. */
#define SCRIPT_UNKNOWN "\x01"

struct script_command {
    char *words[SCRIPT_MAX_WORDS + 1]; /* without assignments and redirections; a NULL follows them */
    size_t count;
    bool appends; /* it has >>, other than for its errors */
};

/* Set `visit` and `context`, and release `variables` at the end. `done` and `}` count as commands. */
struct script_reader {
    void (*visit)(const struct script_command *command, void *context);
    void *context;
    struct argv variables; /* each NAME=VALUE; the last of a name counts, and then the environment */
    int depth;
};

/* Visits the commands in the order in which they are written, with those of $(...) before their own. It may
 * be called again from the visitor. Returns false if it had to leave some out. */
bool script_commands_read(struct script_reader *reader, const char *text);

/* The value of a variable at this point of the script, or SCRIPT_UNKNOWN. */
const char *script_variable(const struct script_reader *reader, const char *name);
