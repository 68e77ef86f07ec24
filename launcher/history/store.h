/* What an open history consists of, for the files that implement history.h. */
#pragma once

#include "history/history.h"
#include "history/home.h"
#include "history/rows.h"

/* A visit of a supervisor takes in about this many runs, and a file of added runs holds as many. */
#define STORE_BATCH_RUNS 1024

/* Fewer published files than this are read where they lie, which spares a job the wait for the disk. */
#define STORE_BACKLOG_FILES 32

struct history {
    struct home home;
    struct database database;
    int patience_ms; /* for a lock, when the database is opened or read */
    const char *site;
    bool is_whole;                     /* it has an overlay, and must not be folded into */
    size_t damaged_count, newer_count; /* of the runs and files that were passed over */
    struct runfile added;              /* what history_add has for a shared folder */
    size_t waiting_count;              /* of the runs given to history_add and not yet stored */
    int evicted_count;                 /* since the last history_flush */
};

/* Takes one batch of published files into the database. Returns how many files are left. */
int store_fold(struct history *history);

/* Takes in all that the database lacks, waiting for its turn. */
int store_fold_all(struct history *history);

/* Puts the files that could not be folded into the overlay. */
int store_overlay_files(struct history *history);

/* Publishes the runs of a database that was made while the folder was local. */
int store_adopt_database(struct history *history);

/* Ends a transaction by its outcome so far, and returns the outcome in the end. */
int store_finish(struct history *history, int result);

/* Folds or merges the published files if they have piled up. Waits for nobody, and may do nothing. */
void store_tidy(struct history *history);

/* Words an error. An index that proves damaged is deleted, since it can be made again. */
int store_fail(struct history *history, int code, struct error *error);

/* Prepares `head`, the filter's conditions but for `newest`, and `tail`. */
int store_select(struct history *history, const char *head, const struct history_filter *filter,
                 const char *tail, sqlite3_stmt **statement);
