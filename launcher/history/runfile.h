/* A file of packed records, each after its size. It is written under a temporary name and renamed when whole,
 * and never changed after that, so it needs no lock on any file system. */
#pragma once

#include "history/pack.h"
#include <dirent.h>
#include <stdio.h>

/* The version of the stored format. It ends the name of every such file, and is the database's user_version.
 */
#define HISTORY_FORMAT 1

struct runfile_name {
    char text[64];
};

struct runfile {
    int folder_fd;
    struct runfile_name temporary;
    FILE *stream;
    size_t count;
};

int runfile_begin(struct runfile *file, int folder_fd, mode_t mode);
int runfile_add(struct runfile *file, const struct packed *packed);

/* Has the file on the disk before it returns, for a caller that is about to delete the originals. */
int runfile_sync(struct runfile *file);
int runfile_commit(struct runfile *file, const char *name);

/* Removes a file that was not committed. */
void runfile_release(struct runfile *file);

typedef int packed_visitor(const struct packed *packed, void *context);

/* Visits every intact record, and then returns -EBADMSG if there was any other. */
int runfile_read(int folder_fd, const char *name, packed_visitor *visit, void *context);

/* Renames a damaged file, so that it is kept but no longer read. */
void runfile_set_aside(int folder_fd, const char *name);

DIR *runfile_open_listing(int folder_fd);

/* The next name of this format, or NULL. Deletes what killed writers left, and counts newer formats. */
const char *runfile_next_name(DIR *listing, size_t *newer_count);

uint64_t runfile_random(void);
