/* How many tasks the limits on processes allow: `ulimit -u`, and pids.max of the enclosing cgroups. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* How many tasks of a few processes each can run at once: at least 1, and at most `most`. */
size_t process_limit_tasks(size_t most);

/* Whether a failed task's stderr says that it could not start a process or a thread. */
bool process_limit_was_hit(const char *text, size_t length);
