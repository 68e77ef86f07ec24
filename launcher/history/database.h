/* The SQLite database of packed runs: the store itself in a local folder, and only an index of a shared one.
 *
 * Functions return a negative errno: -EBUSY if it is locked, -EUCLEAN if damaged, -EPROTO if too new. */
#pragma once

#include "history/pack.h"
#include "os/cleanup.h"
#include "text/message.h"
#include <sqlite3.h>

/* A row is a packed run, beside the few columns by which runs are looked up. In an index, the data is only
 * the run's id, as text, and the name and label are hashes. */
#define RUN_COLUMNS                                                                                       \
    "(seq INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT UNIQUE, revision INTEGER, status TEXT, start REAL, " \
    "user TEXT, name TEXT, label TEXT, node TEXT, command_key INTEGER, input_key INTEGER, request_key "   \
    "INTEGER, data BLOB)"

#define AUTO_FINALIZE CLEANUP(statement_release)

struct database {
    sqlite3 *handle;
    sqlite3_stmt *put, *outranked, *find, *place, *unplace, *locate;
    struct places *places; /* of an index; else NULL */
    bool is_temporary;     /* nothing written to it lasts */
    int write_error;       /* why it is open for reading alone */
};

/* Looks at the file's header only, in microseconds. A file that is not there is fine. */
int database_check(const char *path);

/* Makes an empty database appear whole at `path`, unless there is one. */
int database_create(const char *path);

/* Opens it for reading alone if it cannot be written. NULL gives an empty temporary one. */
int database_open(struct database *database, const char *path, int timeout_ms);

/* For a file that nobody writes and that must not be locked. */
int database_open_immutable(struct database *database, const char *path);
void database_close(struct database *database);

/* Whether its file has been deleted or moved since it was opened. */
bool database_was_deleted(struct database *database);

int database_run(struct database *database, const char *sql);
int database_prepare(struct database *database, const char *sql, sqlite3_stmt **statement);

/* Ends a transaction by its outcome so far, and returns the outcome in the end. */
int database_finish(struct database *database, int result);

/* Returns 1 for a row, and 0 at the end. */
int statement_step(sqlite3_stmt *statement);
int statement_step_once(sqlite3_stmt *statement); /* and resets it */
void statement_release(sqlite3_stmt **statement);

/* Runs a statement with `argument` as its ?1, if it has one. Gives the first value of its first row, or 0. */
int database_number(struct database *database, const char *sql, int64_t argument, int64_t *number);

/* Fills in the text of any of these errors, or of any errno, for the history in `folder`. */
int database_explain(struct error *error, int code, const char *folder);
