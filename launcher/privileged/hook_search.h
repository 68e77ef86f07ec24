/* Root finds a job's first process and its cgroup by itself, so the owner can neither choose nor hide them.
 */
#pragma once

#include "scheduler/hook_context.h"
#include <stdbool.h>
#include <sys/types.h>

/* Fills in the context's `task` and `cgroup`, and returns whether the job has a process here. */
bool hook_search(struct hook_context *context, uid_t owner);

/* Where the memory controller is mounted, and on which version of cgroups. */
const char *hook_memory_mount(int *version);
