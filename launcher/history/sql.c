/* SQLite's calls, with prepared statements kept and with errors as errno values. */
#include "history/index.h"

#include <errno.h>
#include <stdarg.h>

#ifndef SQLITE_DBCONFIG_TRUSTED_SCHEMA
#define SQLITE_DBCONFIG_TRUSTED_SCHEMA 1017 /* SQLite refuses it before 3.31 */
#endif

static int errno_from(sqlite3 *handle, int code) {
    switch (code & 0xff) {
    case SQLITE_OK:
    case SQLITE_DONE:
        return 0;
    case SQLITE_BUSY:
    case SQLITE_LOCKED:
    case SQLITE_PROTOCOL:
        return -EBUSY;
    case SQLITE_NOMEM:
        return -ENOMEM;
    case SQLITE_FULL:
        return -ENOSPC;
    case SQLITE_READONLY:
        return -EROFS;
    case SQLITE_IOERR:
    case SQLITE_CANTOPEN:
    case SQLITE_PERM:
        return sqlite3_system_errno(handle) > 0 ? -sqlite3_system_errno(handle) : -EIO;
    default:
        return -EUCLEAN;
    }
}

int sql_open(struct database *database, const char *path, int flags, const char *vfs) {
    sql_close(database);
    int code = sqlite3_open_v2(path, &database->handle, flags | SQLITE_OPEN_NOMUTEX, vfs);
    if (code != SQLITE_OK)
        return errno_from(database->handle, code);
    /* The file may be forged, so no trigger or function in its schema may run. */
    sqlite3_db_config(database->handle, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    sqlite3_db_config(database->handle, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_db_config(database->handle, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    return 0;
}

void sql_close(struct database *database) {
    if (!database->handle)
        return;
    for (size_t i = 0; i < SQL_MAX_STATEMENTS; i++)
        sqlite3_finalize(database->prepared[i].statement);
    sqlite3_close(database->handle);
    *database = (struct database){0};
}

int sql_run(struct database *database, const char *text) {
    return errno_from(database->handle, sqlite3_exec(database->handle, text, NULL, NULL, NULL));
}

int sql_finish(struct database *database, int result) {
    int committed = result < 0 ? result : sql_run(database, "COMMIT");
    if (committed < 0)
        sql_run(database, "ROLLBACK");
    return committed < 0 ? committed : result;
}

static int prepare(struct database *database, const char *text, sqlite3_stmt **statement) {
    size_t at = 0;
    while (at < SQL_MAX_STATEMENTS && database->prepared[at].text && database->prepared[at].text != text)
        at++;
    if (at == SQL_MAX_STATEMENTS)
        return -ENOBUFS;
    sqlite3_stmt **kept = &database->prepared[at].statement;
    int code = *kept ? SQLITE_OK : sqlite3_prepare_v2(database->handle, text, -1, kept, NULL);
    database->prepared[at].text = text;
    *statement = *kept;
    return errno_from(database->handle, code);
}

static void bind_value(sqlite3_stmt *statement, int position, char type, va_list *values) {
    if (type == 'd') {
        sqlite3_bind_double(statement, position, va_arg(*values, double));
    } else if (type == 't') {
        sqlite3_bind_text(statement, position, va_arg(*values, const char *), -1, SQLITE_STATIC);
    } else if (type == 'b') {
        const void *bytes = va_arg(*values, const void *);
        sqlite3_bind_blob64(statement, position, bytes, va_arg(*values, size_t), SQLITE_STATIC);
    } else {
        int64_t number = va_arg(*values, int64_t);
        if (number == 0 && type == 'k')
            sqlite3_bind_null(statement, position);
        else
            sqlite3_bind_int64(statement, position, number);
    }
}

int sql_query(struct database *database, sqlite3_stmt **rows, const char *text, const char *types, ...) {
    sqlite3_stmt *statement = NULL;
    int result = prepare(database, text, &statement);
    if (result < 0)
        return result;
    va_list values;
    va_start(values, types);
    for (int i = 0; types[i]; i++)
        bind_value(statement, i + 1, types[i], &values);
    va_end(values);
    result = sql_next(statement);
    if (rows)
        *rows = statement;
    else
        sqlite3_reset(statement);
    return result;
}

int sql_next(sqlite3_stmt *rows) {
    int code = sqlite3_step(rows);
    return code == SQLITE_ROW ? 1 : errno_from(sqlite3_db_handle(rows), code);
}

int sql_number(struct database *database, const char *text, int64_t *number) {
    AUTO_RESET sqlite3_stmt *row = NULL;
    int result = sql_query(database, &row, text, "");
    *number = result > 0 ? sqlite3_column_int64(row, 0) : 0;
    return result < 0 ? result : 0;
}
