/* SQLite's calls, returning a negative errno: -EBUSY for a locked database, -EUCLEAN for a damaged one. */
#pragma once

#include "os/cleanup.h"
#include <sqlite3.h>
#include <stdint.h>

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
