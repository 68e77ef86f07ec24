/* Finds the scheduler's own submit command, although a file of that name on the PATH may run headroom. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

/* Whether the file is a script that runs `headroom submit`. */
bool submit_command_is_headroom(const char *path);

/* Looks along PATH, past such scripts and `skipped` other files. If it finds none, `path` is empty. */
bool submit_command_find(const char *name, size_t skipped, char path[PATH_MAX]);

/* A script can also come back to headroom by way of another one. This returns how many submit commands have
 * done so for this submission, and leaves a mark for the next. The mark is an open file, which unlike a
 * variable does not reach the job. */
size_t submit_command_enter(void);
