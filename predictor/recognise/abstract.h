/* Reduces an argument to its shape, so that runs on other files or with nearby numbers look alike. */
#pragma once

#include "recognise/words.h"

/* `is_path` says that the word, or its value after "=", is known to name a file. */
void hr_abstract(const char *word, bool is_path, struct hr_text *out);
