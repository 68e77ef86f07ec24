/* An SQLite index of a folder of run files. For each run it has the id, the start, the node type, some hashes
 * and the place in a file. It has no command, name or user, and it may be deleted at any time.
 *
 * A command can also hold runs that are in none of those files, such as the running ones or a site's. They
 * lie in a temporary table, and are found along with the rest. */
#pragma once

#include "history/run_folder.h"
#include "os/cleanup.h"
#include <limits.h>
#include <sqlite3.h>
#include <stdint.h>

/* sql.c has SQLite's calls. They return a negative errno: -EBUSY for a locked database, -EUCLEAN for a
 * damaged one. */

#define SQL_MAX_STATEMENTS 32

/* Starts as {0}. Each statement is prepared once, and found again by the address of its text. */
struct database {
    sqlite3 *handle;
    struct {
        const char *text;
        sqlite3_stmt *statement;
    } prepared[SQL_MAX_STATEMENTS];
};

/* `flags` and `vfs` are those of sqlite3_open_v2. An empty path gives a temporary database. */
int sql_open(struct database *database, const char *path, int flags, const char *vfs);
void sql_close(struct database *database);

/* Runs statements that take no values. */
int sql_run(struct database *database, const char *text);

/* Ends a transaction: commits it unless `result` is an error. Returns the outcome. */
int sql_finish(struct database *database, int result);

/* Runs one statement, whose text must be a constant. `types` has a letter for each value that follows:
 * i for int64_t, k for an int64_t where 0 stands for NULL, d for double, t for text, and b for a pointer and
 * a size_t. Returns 1 if there is a row, and else 0. The caller reads the rows from `*rows`, which must be
 * declared AUTO_RESET, or passes NULL to ignore them. */
int sql_query(struct database *database, sqlite3_stmt **rows, const char *text, const char *types, ...);

/* Returns 1 for another row, and 0 at the end. */
int sql_next(sqlite3_stmt *rows);

/* The first value of a query's first row, or 0 if there is none. */
int sql_number(struct database *database, const char *text, int64_t *number);

#define AUTO_RESET CLEANUP(sql_reset)
static inline void sql_reset(sqlite3_stmt **rows) {
    sqlite3_reset(*rows);
}

/* index.c */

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
