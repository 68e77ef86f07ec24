/* A folder of run files that any number of nodes add to. A file is named TIME-RANDOM-COUNT.v1.
 *
 * A file is deleted only once its runs are safely somewhere else, and reading a run twice does no harm. So
 * whoever is killed at whatever moment, no run is lost. */
#pragma once

#include "history/runfile.h"

struct shelf {
    int fd;
    mode_t file_mode;
};

struct shelf_file {
    struct runfile_name name;
    uint64_t published_usec;
    size_t count;
    bool done; /* for the caller's use */
};

struct shelf_list {
    struct shelf_file *files; /* newest first */
    size_t count;
    size_t newer_count; /* files left out because a newer headroom wrote them */
};

int shelf_put(const struct shelf *shelf, const struct record *record, double published_sec);

/* Commits a file that was begun on this shelf, and gives its name. */
int shelf_commit(struct runfile *file, double published_sec, struct runfile_name *name);

/* A shelf whose descriptor is -1 is empty. */
int shelf_list(const struct shelf *shelf, struct shelf_list *list);
void shelf_list_release(struct shelf_list *list);
struct shelf_file *shelf_list_find(const struct shelf_list *list, const char *name);

/* Merges small files if they have piled up, and evicts the runs beyond `most_runs`. Waits for nobody. */
void shelf_compact(const struct shelf *shelf, size_t most_runs);

/* Rewrites the files without the runs for which `is_doomed` returns 1. */
int shelf_purge(const struct shelf *shelf, record_visitor *is_doomed, void *context);
