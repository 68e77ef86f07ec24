/* Reduces an argument to its shape and a name to its kind, so that runs on other files, with nearby numbers
 * or under other tags look alike. */
#pragma once

#include "recognise/words.h"

/* `is_path` says that the word, or its value after "=", is known to name a file. */
void hr_abstract(const char *word, bool is_path, struct hr_text *out);

enum name_worth {
    NAME_TELLS,   /* whoever uses it means the same */
    NAME_GENERIC, /* such as job.sh: it tells only one user's jobs apart */
    NAME_DEFAULT, /* such as wrap or STDIN, which a scheduler gives to any job */
};

/* Takes a kind, as hr_name_kind gives it. */
enum name_worth hr_kind_worth(const char *kind);

/* Whether a name could be a program's or a script's, in which a digit is no tag: step1.py is not step2.py. */
bool hr_name_is_like_program(const char *name);
