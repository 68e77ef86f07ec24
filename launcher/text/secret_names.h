/* Names under which no value is kept. */
#pragma once

#include <stdbool.h>

/* Whether an option of this name would be masked in a command, or the name itself looks like a key. */
bool name_is_secret(const char *name);

/* The same for a name from a settings file or a script, with dots between its levels. Its author did not
 * choose to show it to headroom, so more words count, and at any level. */
bool name_in_file_is_secret(const char *name);
