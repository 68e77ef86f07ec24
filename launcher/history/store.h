/* An open history: its folder, its database, and how the database takes in ("folds") the folder's run files.
 */
#pragma once

#include "history/filter.h"
#include "history/home.h"
#include "history/parts.h"
#include "history/repeat_rows.h"
#include "history/review.h"

struct history {
    struct home home;
    struct database database;
    struct places places;
    const struct history_filter *accepted; /* by the query that is under way */
    int timeout_ms;                        /* for a lock, when the database is opened or read */
    const char *site;
    struct review review;              /* of the latest history_candidates */
    bool has_overlay;                  /* and so must not be folded into */
    size_t damaged_count, newer_count; /* of the runs and files that were skipped */
    struct runfile added;              /* runs on their way into a shared folder */
    struct merger parts;               /* given to history_add since the last history_flush */
    struct repeats known;              /* the jobs that were there before the first history_add of one */
    size_t waiting_count;              /* of the runs given to history_add and not yet stored */
    int evicted_count;                 /* since the last history_flush */
};

/* Opens the database again. With `create`, makes it first if there is none. */
int store_connect(struct history *history, bool create);

/* Folds in the newest files, up to about one full file's runs. Also takes a step of reindexing. Returns how
 * many files and steps are left. */
int store_fold(struct history *history);

/* Within a transaction, adds one file of a shared folder to the index. */
int store_index_file(struct history *history, const char *name);

/* Folds in all that the database lacks, waiting for its lock. */
int store_fold_all(struct history *history);

/* Fills an overlay with the running jobs, and the files that could not be folded. */
int store_begin_overlay(struct history *history);

/* Writes run files from a database that was made while the folder was local, and deletes it. */
int store_convert_database(struct history *history);

/* Folds or merges the run files if they have piled up. Waits for nobody, and may do nothing. */
void store_tidy(struct history *history);

/* The same for a command, which also finishes the masking of what an earlier release stored. */
void store_tidy_all(struct history *history);

/* Fills in an error's text. An index that proves damaged is deleted, since it can be made again. */
int store_fail(struct history *history, int code, struct error *error);
