/* A folder of run files that any number of nodes add to. A file is named TIME-RANDOM-COUNT.v1.
 *
 * A file is deleted only once its runs are safely somewhere else, and reading a run twice does no harm. So
 * whoever is killed at whatever moment, no run is lost. */
#pragma once

#include "history/runfile.h"

struct run_folder {
    int fd;
    mode_t file_mode;
};

struct run_folder_file {
    struct runfile_name name;
    uint64_t published_usec;
    size_t count;
    bool done; /* for the caller's use */
};

struct run_folder_list {
    struct run_folder_file *files; /* newest first */
    size_t count;
    size_t newer_count; /* files left out because a newer headroom wrote them */
};

int run_folder_put(const struct run_folder *run_folder, const struct record *record, double published_sec);

/* Commits a file that was begun on this shelf, and gives its name. */
int run_folder_commit(struct runfile *file, double published_sec, struct runfile_name *name);

/* A shelf whose descriptor is -1 is empty. */
int run_folder_list(const struct run_folder *run_folder, struct run_folder_list *list);
void run_folder_list_release(struct run_folder_list *list);
struct run_folder_file *run_folder_list_find(const struct run_folder_list *list, const char *name);

/* Merges small files if they have piled up, and evicts the runs beyond `most_runs`. Waits for nobody. */
void run_folder_compact(const struct run_folder *run_folder, size_t most_runs);

/* Rewrites the files without the runs for which `is_doomed` returns 1. */
int run_folder_purge(const struct run_folder *run_folder, record_visitor *is_doomed, void *context);
