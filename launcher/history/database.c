#include "history/database.h"

#include "history/home.h"
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>

#ifndef SQLITE_DBCONFIG_TRUSTED_SCHEMA
#define SQLITE_DBCONFIG_TRUSTED_SCHEMA 1017 /* SQLite refuses it before 3.31 */
#endif

/* Pages of 16 KiB waste less than the default when a row takes one or two. */
static const char schema[] =
    "PRAGMA page_size = 16384; PRAGMA auto_vacuum = FULL; BEGIN;"
    "CREATE TABLE runs " RUN_COLUMNS ";"
    "CREATE INDEX by_start ON runs (start);"
    "CREATE INDEX by_name ON runs (name, start);"
    "CREATE INDEX by_user ON runs (user, start);"
    "CREATE INDEX by_user_and_name ON runs (user, name, start);"
    "CREATE INDEX by_label ON runs (label, start) WHERE label IS NOT NULL;"
    "CREATE INDEX by_node ON runs (node, start) WHERE node IS NOT NULL;"
    "CREATE INDEX by_command ON runs (command_key, start) WHERE command_key IS NOT NULL;"
    "CREATE INDEX by_input ON runs (input_key, start) WHERE input_key IS NOT NULL;"
    "CREATE INDEX by_request ON runs (request_key, start) WHERE request_key IS NOT NULL;"
    "CREATE TABLE indexed_files (name TEXT PRIMARY KEY, needs_masking INTEGER) WITHOUT ROWID;"
    "CREATE TABLE places (id TEXT, file TEXT, offset INTEGER, size INTEGER, PRIMARY KEY (id, file)) WITHOUT "
    "ROWID;"
    "CREATE INDEX by_file ON places (file);"
    "PRAGMA user_version = 1; COMMIT";
_Static_assert(HISTORY_FORMAT == 1, "the schema states the format");

/* Where SQLite's file format puts these. */
#define HEADER_BYTES 100
#define HEADER_MAGIC "SQLite format 3"
#define HEADER_USER_VERSION 60

static int errno_from(sqlite3 *handle, int code) {
    int system = handle ? sqlite3_system_errno(handle) : 0;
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
        return system > 0 ? -system : -EIO;
    default:
        return -EUCLEAN;
    }
}

int database_explain(struct error *error, int code, const char *folder) {
    if (code == -EBUSY)
        return error_set(error, code, "the history in %s is locked by another program", folder);
    if (code == -EPROTO)
        return error_set(error, code, "the history in %s is from a newer headroom: upgrade this one", folder);
    if (code == -EUCLEAN)
        return error_set(error, code, "the history in %s is damaged: move its %s aside to start afresh",
                         folder, HOME_DATABASE);
    return error_errno(error, code, "cannot use the history in %s", folder);
}

int database_run(struct database *database, const char *sql) {
    return errno_from(database->handle, sqlite3_exec(database->handle, sql, NULL, NULL, NULL));
}

int database_prepare(struct database *database, const char *sql, sqlite3_stmt **statement) {
    return errno_from(database->handle, sqlite3_prepare_v2(database->handle, sql, -1, statement, NULL));
}

int statement_step(sqlite3_stmt *statement) {
    int code = sqlite3_step(statement);
    return code == SQLITE_ROW ? 1 : errno_from(sqlite3_db_handle(statement), code);
}

int statement_step_once(sqlite3_stmt *statement) {
    int result = statement_step(statement);
    sqlite3_reset(statement);
    return result;
}

void statement_release(sqlite3_stmt **statement) {
    sqlite3_finalize(*statement);
    *statement = NULL;
}

int database_finish(struct database *database, int result) {
    int committed = result < 0 ? result : database_run(database, "COMMIT");
    if (committed < 0)
        database_run(database, "ROLLBACK");
    return committed < 0 ? committed : result;
}

int database_number(struct database *database, const char *sql, int64_t argument, int64_t *number) {
    AUTO_FINALIZE sqlite3_stmt *statement = NULL;
    int result = database_prepare(database, sql, &statement);
    if (result < 0)
        return result;
    sqlite3_bind_int64(statement, 1, argument);
    result = statement_step(statement);
    if (number)
        *number = result > 0 ? sqlite3_column_int64(statement, 0) : 0;
    return result < 0 ? result : 0;
}

/* The file may be forged, so no trigger or function in its schema may run. */
static int connect_to(struct database *database, const char *path, int flags) {
    *database = (struct database){0};
    int code = sqlite3_open_v2(path, &database->handle, flags | SQLITE_OPEN_NOMUTEX, NULL);
    if (code != SQLITE_OK)
        return errno_from(database->handle, code);
    sqlite3_db_config(database->handle, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    sqlite3_db_config(database->handle, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_db_config(database->handle, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    return 0;
}

/* Through SQLite, since closing any other descriptor of the file would drop the locks of this process. */
int database_check(const char *path) {
    CLEANUP(database_close) struct database database = {0};
    unsigned char header[HEADER_BYTES] = {0};
    sqlite3_file *file = NULL;
    if (access(path, F_OK) < 0)
        return 0;
    int result = connect_to(&database, path, SQLITE_OPEN_READONLY);
    if (result < 0)
        return result;
    sqlite3_file_control(database.handle, "main", SQLITE_FCNTL_FILE_POINTER, &file);
    if (file && file->pMethods)
        file->pMethods->xRead(file, header, sizeof header, 0);
    uint32_t version;
    memcpy(&version, header + HEADER_USER_VERSION, sizeof version);
    if (memcmp(header, HEADER_MAGIC, sizeof HEADER_MAGIC) != 0 || version == 0)
        return -EUCLEAN;
    return be32toh(version) > HISTORY_FORMAT ? -EPROTO : 0;
}

static int build(const char *path) {
    unlink(path);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return -errno;
    CLEANUP(database_close) struct database database;
    int result = connect_to(&database, path, SQLITE_OPEN_READWRITE);
    if (result == 0)
        result = database_run(&database, "PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF");
    if (result == 0)
        result = database_run(&database, schema);
    if (result == 0)
        result = database_run(&database, "PRAGMA journal_mode = WAL");
    database_close(&database);
    return result == 0 && fsync(fd) < 0 ? -errno : result;
}

/* The log of a database that was moved aside would damage a new one. */
static void move_companion(const char *path, const char *suffix) {
    char companion[PATH_MAX], aside[PATH_MAX];
    snprintf(companion, sizeof companion, "%s%s", path, suffix);
    snprintf(aside, sizeof aside, "%s.old%s", path, suffix);
    rename(companion, aside);
}

int database_create(const char *path) {
    if (access(path, F_OK) == 0)
        return 0;
    char temporary[PATH_MAX];
    snprintf(temporary, sizeof temporary, "%.*s/", (int)(strrchr(path, '/') - path), path);
    AUTO_CLOSE int folder_fd = open(temporary, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder_fd < 0 || flock(folder_fd, LOCK_EX | LOCK_NB) < 0)
        return errno == EWOULDBLOCK ? -EBUSY : -errno;
    if (access(path, F_OK) == 0)
        return 0;
    move_companion(path, "-wal");
    move_companion(path, "-shm");
    snprintf(temporary, sizeof temporary, "%s.new", path);
    int result = build(temporary);
    if (result == 0 && rename(temporary, path) < 0)
        result = -errno;
    if (result < 0)
        unlink(temporary);
    return result;
}

static int check_version(struct database *database) {
    int64_t version;
    int result = database_number(database, "PRAGMA user_version", 0, &version);
    if (result < 0)
        return result;
    if (version != HISTORY_FORMAT)
        return version > HISTORY_FORMAT ? -EPROTO : -EUCLEAN;
    return database_run(database, "PRAGMA cache_size = -128; PRAGMA secure_delete = FAST");
}

int database_open_immutable(struct database *database, const char *path) {
    char uri[3 * PATH_MAX + 32] = "file:", *end = uri + strlen(uri);
    for (; *path; path++)
        end += sprintf(end, *path == '/' && path[1] == '/' ? "" : "%%%02x", (unsigned char)*path);
    stpcpy(end, "?immutable=1");
    int result = connect_to(database, uri, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI);
    return result < 0 ? result : check_version(database);
}

int database_open(struct database *database, const char *path, int timeout_ms) {
    int result = connect_to(database, path ? path : "", SQLITE_OPEN_READWRITE);
    database->is_temporary = !path;
    if (result == 0)
        sqlite3_busy_timeout(database->handle, timeout_ms);
    if (result == 0)
        result = path ? check_version(database) : database_run(database, schema);
    if (!path || result == 0 || result == -EBUSY || result == -EPROTO || result == -EUCLEAN)
        return result;
    /* Even a reader makes two files beside the database, which a full or read-only folder does not allow. */
    database_close(database);
    int fallback = database_open_immutable(database, path);
    database->write_error = result;
    return fallback;
}

bool database_was_deleted(struct database *database) {
    int has_moved = 0;
    sqlite3_file_control(database->handle, "main", SQLITE_FCNTL_HAS_MOVED, &has_moved);
    return has_moved;
}

void database_close(struct database *database) {
    statement_release(&database->put);
    statement_release(&database->outranked);
    statement_release(&database->find);
    statement_release(&database->place);
    statement_release(&database->unplace);
    statement_release(&database->locate);
    sqlite3_close(database->handle);
    database->handle = NULL;
}
