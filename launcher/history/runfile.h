/* A file of packed records, each after its size. It is written under a temporary name and renamed when whole,
 * and never changed after that, so it needs no lock on any file system. */
#pragma once

#include "history/pack.h"
#include "os/draft.h"
#include <dirent.h>
#include <stdio.h>

/* The version of the stored format. It ends the name of every such file, and is the database's user_version.
 */
#define HISTORY_FORMAT 1

struct runfile_name {
    char text[64];
};

/* One that is being written. Starts as {0}. */
struct runfile {
    struct draft draft;
    size_t count;
};

int runfile_add(struct runfile *file, const struct packed *packed);
void runfile_release(struct runfile *file);

typedef int packed_visitor(const struct packed *packed, void *context);

/* Visits every intact record, and then returns -EBADMSG if there was any other. */
int runfile_read(int folder_fd, const char *name, packed_visitor *visit, void *context);

/* Renames a damaged file, so that it is kept but no longer read. */
void runfile_set_aside(int folder_fd, const char *name);

/* The next name of this format, or NULL. Deletes what killed writers left, and counts newer formats. */
const char *runfile_next_name(DIR *listing, size_t *newer_count);
