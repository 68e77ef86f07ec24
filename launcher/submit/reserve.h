/* Memory that a job under a lowered limit keeps aside, in a process that the kernel kills before any other.
 * When that process dies, the kernel also kills the script's process group. So the script cannot go on past a
 * command that ran out of memory, and there is room to run scontrol in. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Each request has room for this, among what it allows for the scheduler's processes. */
#define RESERVE_BYTES (8 << 20)

struct reserve {
    pid_t pid;
    int fd; /* hangs up when the process dies; -1 while there is none */
};

/* Returns whether the memory is held. */
bool reserve_hold(struct reserve *reserve, pid_t group);

bool reserve_is_lost(const struct reserve *reserve);

/* Gives up the memory, and leaves the group alone. */
void reserve_release(struct reserve *reserve);
