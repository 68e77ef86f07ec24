/* The SQLite database of packed runs: the store itself in a local folder, and only an index of a shared one.
 *
 * Functions return a negative errno: -EBUSY if it is locked, -EUCLEAN if damaged, -EPROTO if too new. */
#pragma once

#include "history/pack.h"
#include "os/cleanup.h"
#include "text/message.h"
#include <sqlite3.h>

#define AUTO_FINALIZE CLEANUP(statement_release)

struct database {
    sqlite3 *handle;
    sqlite3_stmt *put, *outranked;
    bool is_stand_in; /* nothing written to it lasts */
    int write_error;  /* why it is open for reading alone */
};

/* Looks at the file's header only, in microseconds. A file that is not there is fine. */
int database_check(const char *path);

/* Makes an empty database appear whole at `path`, unless there is one. */
int database_create(const char *path);

/* Opens it for reading alone if it cannot be written. NULL gives an empty stand-in. */
int database_open(struct database *database, const char *path, int patience_ms);

/* For a file that nobody writes and that must not be locked. */
int database_open_immutable(struct database *database, const char *path);
void database_close(struct database *database);

/* Sets the patience and the cache for a person's command, in place of a supervisor's. */
void database_take_time(struct database *database);

int database_run(struct database *database, const char *sql);
int database_prepare(struct database *database, const char *sql, sqlite3_stmt **statement);

/* Returns 1 for a row, and 0 at the end. */
int statement_step(sqlite3_stmt *statement);
struct packed statement_packed(sqlite3_stmt *statement, int column);
void statement_release(sqlite3_stmt **statement);

/* Runs a statement with `argument` as its ?1, if it has one. Gives the first value of its first row, or 0. */
int database_number(struct database *database, const char *sql, int64_t argument, int64_t *number);

/* Words any of these errors, and any errno, for the history in `folder`. */
int database_explain(struct error *error, int code, const char *folder);
