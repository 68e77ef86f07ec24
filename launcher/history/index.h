/* An SQLite index of a folder of run files. For each run it has the id, the start, the node type, some hashes
 * and the place in a file. It has no command, name or user, and it may be deleted at any time.
 *
 * A command can also hold runs that are in none of those files, such as the running ones or a site's. They
 * lie in a temporary table, and are found along with the rest. */
#pragma once

#include "history/run_folder.h"
#include "history/sql.h"
#include <limits.h>

#define INDEX_OPEN_FILES 32

struct run_place {
    int64_t file; /* 0 for a held run */
    uint32_t offset, size;
};

/* Starts as {folder}. */
struct index {
    const struct run_folder *folder;
    struct database database;
    char path[PATH_MAX]; /* empty for a temporary index */
    struct {
        int64_t number;
        int fd;
    } open[INDEX_OPEN_FILES];
    struct packed fetched;
    struct run_place stretch; /* the part of a file that `fetched` holds */
    int64_t held_count;
};

/* Opens the index at `path`, and makes it if need be. An empty path gives a temporary one. */
int index_open(struct index *index, const char *path);
void index_close(struct index *index);

/* Deletes the index's file, which is then made again when it is next needed. */
void index_delete(const struct index *index);

/* Sets `is_indexed` and `needs_rewrite` in a listing. Returns how many indexed files are no longer there. */
int index_compare(struct index *index, struct file_list *list);

/* For a job: takes in the newest files up to about `most_runs`, unless another process is at work. */
int index_update_newest(struct index *index, size_t most_runs);

/* For a command: takes in every file, and waits a few seconds for other processes. */
int index_update(struct index *index);

/* Visits the runs that a forecast for `job` should consider, a few hundred at most, oldest first. `last_row`
 * starts at 0, and a later call visits only what has been added. Returns how many runs were no longer in
 * their files. */
int index_each_candidate(struct index *index, const struct hr_job *job, bool is_brief, int64_t *last_row,
                         packed_visitor *visit, void *context);

/* The rest needs index_begin_holding. Runs are added between that and index_end_holding, which takes the
 * outcome so far and returns the final one. index_hold is a packed_visitor with the index as its context. */
int index_begin_holding(struct index *index);
int index_hold(const struct packed *packed, void *context);
int index_end_holding(struct index *index, int result);

/* Returns 1 to go on, 0 to stop, or a negative errno. */
typedef int place_visitor(const struct packed *packed, const struct run_place *place, double start_sec,
                          void *context);

/* Visits the runs that started before `before_sec`, and `margin` later ones, newest first. -ENOENT if a file
 * has gone since the last update. */
int index_each_backwards(struct index *index, double before_sec, int64_t margin, place_visitor *visit,
                         void *context);

/* Lends a run until the next call. `place` is where it was last seen, or NULL. -ENOENT if there is no such
 * run.
 */
int index_fetch(struct index *index, const char *id, const struct run_place *place, struct packed *packed);

/* Finds the first two ids that start with `prefix`, for free(). Returns how many there are. */
int index_find_ids(struct index *index, const char *prefix, char *ids[2]);
