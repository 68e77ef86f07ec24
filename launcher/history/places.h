/* Where in a shared folder's files each run of a node's index is. An index lies on a disk that other nodes
 * cannot reach, so it holds only these places, and a run is gone everywhere once its file is. */
#pragma once

#include "history/database.h"
#include "history/run_folder.h"

#define PLACES_OPEN_FILES 16

struct place {
    struct runfile_name file;
    uint64_t id_hash;
    size_t offset, size;
};

/* Starts as {folder}. */
struct places {
    const struct run_folder *folder;
    bool is_thorough; /* a run that has moved is sought in every new file, and not only in the newest few */
    struct {
        struct runfile_name name;
        int fd;
    } open[PLACES_OPEN_FILES];
    struct packed fetched;
    /* The runs of files that have appeared since the index was brought up to date. */
    struct place *moved;
    size_t moved_count;
    struct runfile_name *searched;
    size_t searched_count;
};

/* Notes one more copy of a run. With `is_new`, its earlier places are of an earlier revision, and go. */
int places_add(struct database *index, const char *id, const char *file, const struct packed *packed,
               bool is_new);

/* Drops a file that is no longer there, and the runs that were nowhere else. */
int places_drop_file(struct database *index, const char *file);

/* Lends the run until the next call. -ENOENT if it has been forgotten or evicted. */
int places_fetch(struct database *index, const char *id, struct packed *packed);

void places_release(struct places *places);
