/* Works something out in a child, so that a crash or a hang there costs the caller nothing. `book` runs as
 * root, and also uses this to read a history or a user's files as somebody else. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct child_work {
    void (*fill)(void *result, const void *context); /* runs in the child, which has none of our open files */
    const void *context;
    double patience_sec;
    const char *user; /* whom root is to become; NULL for nobody else */
    uid_t uid;
    gid_t gid;
};

/* Returns whether the whole result came in time. It is that user's word, and must be checked as such. */
bool child_work_run(const struct child_work *work, void *result, size_t size);
