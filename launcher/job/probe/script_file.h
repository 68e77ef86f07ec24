/* The digests by which a script is known again, wherever it lies, and by which a rewritten one is told. */
#pragma once

#include <stdbool.h>

#define SCRIPT_FILE_MAX_BYTES 65536

/* A shape has this many digits for the programs, and as many for their arguments. They are too few to confirm
 * a guess at a password. */
#define SCRIPT_SHAPE_DIGITS 5

struct script_marks {
    char hash[17];                           /* of the whole text */
    char shape[2 * SCRIPT_SHAPE_DIGITS + 1]; /* empty unless it is for a shell */
};

/* By its first line, or else by its file's name, which may be NULL. */
bool script_is_for_a_shell(const char *text, const char *name);
struct script_marks script_marks_of(const char *text, const char *name);

/* Of the script that gave a command its name. Both are empty if no small text file did. */
struct script_marks script_marks_of_command(char *const *argv, const char *name);
