/* A file that is written under a temporary name and renamed when whole, so that no reader sees a part of it.
 * Functions return 0 or a negative errno. */
#pragma once

#include <stdio.h>
#include <sys/types.h>

#define DRAFT_PREFIX ".new-"

/* Starts as {0}. */
struct draft {
    int folder_fd;
    char name[32];
    FILE *stream;
};

/* The folder must stay open. The file gets `mode` whatever the umask is. */
int draft_begin(struct draft *draft, int folder_fd, mode_t mode);

/* Has what was written on the disk before it returns. */
int draft_sync(struct draft *draft);
int draft_commit(struct draft *draft, const char *name);

/* Removes a file that was not committed. */
void draft_release(struct draft *draft);
