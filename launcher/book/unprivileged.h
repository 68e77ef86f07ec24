/* `book` runs as root, and does all that reads a history or a user's files in a child that is not. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct unprivileged_work {
    const char *user;
    uid_t uid;
    gid_t gid;
    double patience_sec;
    void (*fill)(void *result, const void *context); /* runs in the child */
    const void *context;
};

/* Returns whether the whole result came in time. It is that user's word, and must be checked as such. A
 * caller who is not root stays who they are. */
bool unprivileged_run(const struct unprivileged_work *work, void *result, size_t size);
