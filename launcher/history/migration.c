/* Moves the runs out of the SQLite database in which releases 0.1 and 0.2 kept a local history, and takes the
 * text of scripts out of the files that those releases left aside.
 *
 * Functions return -EUCLEAN for a damaged database and -EPROTO for one of a newer format. */
#include "history/home.h"

#include "history/index.h"
#include "os/clock.h"
#include "os/folder.h"
#include "os/format.h"
#include "text/hash.h"
#include <errno.h>
#include <string.h>
#include <sys/param.h>

/* A record's command, arguments, folder, label and placement follow one another within this many bytes. */
#define RECORD_HEAD_BYTES 8192
#define STEP_BYTES ((size_t)1 << 20)

/* Blanks the command and the arguments of each submitted script that starts in the first step of the bytes.
 */
static bool blank_scripts(char *bytes, size_t size) {
    const char *end = bytes + size;
    bool has_changed = false;
    for (char *at = bytes;
         (at = memmem(at, (size_t)(end - at), OLD_SCRIPT_PREFIX, strlen(OLD_SCRIPT_PREFIX))) &&
         at < bytes + STEP_BYTES;
         at++) {
        if (!memmem(at, MIN((size_t)(end - at), RECORD_HEAD_BYTES), SUBMITTED_PLACEMENT,
                    sizeof SUBMITTED_PLACEMENT))
            continue;
        for (int texts = 0; texts < 2 && at + 1 < end; at++) {
            texts += *at == '\0';
            *at = '*';
        }
        has_changed = true;
    }
    return has_changed;
}

static int blank_file(int folder_fd, const char *name) {
    AUTO_CLOSE int fd = openat(folder_fd, name, O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    AUTO_FREE char *bytes = fd < 0 ? NULL : malloc(STEP_BYTES + RECORD_HEAD_BYTES);
    ssize_t length;
    for (off_t offset = 0; bytes && (length = pread(fd, bytes, STEP_BYTES + RECORD_HEAD_BYTES, offset)) > 0;
         offset += STEP_BYTES)
        if (blank_scripts(bytes, (size_t)length) && pwrite(fd, bytes, (size_t)length, offset) < 0)
            return -errno;
    return 0;
}

void migration_blank_damaged(const struct home *home) {
    folder_each_match(home->fd, HOME_RUNS, "*" RUNFILE_DAMAGED, blank_file);
    folder_each_match(home->fd, HOME_RUNNING, "*" RUNFILE_DAMAGED, blank_file);
}

void migration_blank_old_database(const struct home *home) {
    folder_each_match(home->fd, ".", HOME_OLD_DATABASE ".old*", home->shared ? file_remove : blank_file);
}

bool migration_is_due(const struct home *home) {
    return faccessat(home->fd, HOME_OLD_DATABASE, F_OK, 0) == 0;
}

/* `options` is the query of an SQLite URI. Locks are not safe on a network file system. So none is taken
 * there, and the database is only read: not even its log is folded into it. */
static int open_database(struct database *database, const struct home *home, const char *options,
                         bool is_exclusive) {
    char uri[3 * PATH_MAX + 64] = "file:", *end = uri + strlen(uri);
    int64_t version = 0;
    for (const char *at = home->path; *at; at++)
        end += sprintf(end, "%%%02x", (unsigned char)*at);
    sprintf(end, "/" HOME_OLD_DATABASE "?%s", options);
    int result =
        sql_open(database, uri, SQLITE_OPEN_READWRITE | SQLITE_OPEN_URI, home->shared ? "unix-none" : NULL);
    if (result == 0 && home->shared)
        sqlite3_db_config(database->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    if (result == 0 && (is_exclusive || home->shared))
        result = sql_run(database, "PRAGMA locking_mode = EXCLUSIVE");
    if (result == 0)
        result = sql_number(database, "PRAGMA user_version", &version);
    return result < 0 ? result : version > HISTORY_FORMAT ? -EPROTO : version < 1 ? -EUCLEAN : 0;
}

static int select_newest(struct database *database, sqlite3_stmt **rows, int64_t most_runs,
                         int64_t below_seq) {
    return sql_query(database, rows,
                     "SELECT data, seq FROM runs WHERE seq < ?2 AND seq >= (SELECT min(seq) FROM"
                     " (SELECT seq FROM runs WHERE seq < ?2 ORDER BY seq DESC LIMIT ?1)) ORDER BY seq",
                     "ii", most_runs, below_seq);
}

static struct packed packed_of(sqlite3_stmt *row) {
    struct packed packed = {(unsigned char *)sqlite3_column_blob(row, 0)};
    packed.size = packed.bytes ? (size_t)sqlite3_column_bytes(row, 0) : 0;
    return packed;
}

/* Copies the newest rows below `first_seq`, and lowers that to the first of them. The file's name follows
 * from its runs, so that a step which is done twice leaves one file. It is dated by the rows' numbers, which
 * keeps their order and puts them before every other file. */
static int copy_newest(struct database *database, const struct home *home, int64_t *first_seq) {
    CLEANUP(runfile_release) struct runfile file = {home->runs};
    AUTO_RESET sqlite3_stmt *rows = NULL;
    uint64_t hash = 0;
    int result = select_newest(database, &rows, RUNFILE_FULL_RUNS, *first_seq);
    if (result <= 0)
        return result;
    *first_seq = sqlite3_column_int64(rows, 1);
    for (; result > 0; result = sql_next(rows)) {
        struct packed packed = packed_of(rows);
        if (packed.size <= PACK_CHECKSUM_BYTES || packed.size > PACK_MAX_BYTES)
            continue;
        for (size_t i = 0; i < PACK_CHECKSUM_BYTES; i++)
            hash = (hash ^ packed.bytes[i]) * HASH_PRIME;
        if ((result = runfile_add(&file, &packed)) < 0)
            return result;
    }
    file.name = runfile_name_of((double)*first_seq / 1e6, hash, file.count);
    if (result == 0 && (result = runfile_commit(&file, 0)) == 0)
        result = run_folder_sync(&home->runs);
    return result < 0 ? result : 1;
}

/* A job of an earlier release may have opened the file just now. It refuses a database of version 0, and so
 * does not move run files into this deleted one. */
static int delete_database(struct database *database, const struct home *home) {
    migration_blank_damaged(home);
    migration_blank_old_database(home);
    int result = file_remove(home->fd, HOME_OLD_DATABASE);
    if (result < 0)
        return result;
    if (!home->shared)
        sql_run(database, "PRAGMA user_version = 0");
    sql_close(database);
    folder_each_match(home->fd, ".", HOME_OLD_DATABASE "-*", file_remove);
    return 0;
}

/* Rows are deleted only once their file is on the disk, and the database shrinks as they go. It is opened for
 * each step, so that other processes get their turn. Returns 1 if there is more to do. */
static int move_newest(const struct home *home) {
    CLEANUP(sql_close) struct database database = {0};
    int64_t first_seq = INT64_MAX;
    int result = open_database(&database, home, "mode=rw", true);
    if (result == 0)
        result =
            sql_run(&database, "PRAGMA secure_delete = FAST; PRAGMA cache_size = -16384; BEGIN IMMEDIATE");
    if (result < 0)
        return migration_is_due(home) ? result : 0;
    if ((result = copy_newest(&database, home, &first_seq)) == 0)
        return sql_finish(&database, 0) < 0 ? -EIO : delete_database(&database, home);
    if (result > 0)
        result = sql_query(&database, NULL, "DELETE FROM runs WHERE seq >= ?", "i", first_seq);
    return (result = sql_finish(&database, result)) < 0 ? result : 1;
}

/* Several nodes may do this at once, since each writes the same files and none changes the database. */
static int copy_all(const struct home *home) {
    CLEANUP(sql_close) struct database database = {0};
    int64_t first_seq = INT64_MAX;
    int result = open_database(&database, home, "mode=rw", true);
    while (result >= 0 && (result = copy_newest(&database, home, &first_seq)) > 0)
        ;
    return !migration_is_due(home) ? 0 : result < 0 ? result : delete_database(&database, home);
}

int migration_run(const struct home *home, size_t most_files, double patience_sec) {
    if (home->shared)
        return copy_all(home);
    int result = 1;
    for (size_t files = 0; result > 0 && files <= most_files; files++) {
        double deadline_sec = clock_monotonic_sec() + patience_sec;
        while ((result = move_newest(home)) == -EBUSY && clock_monotonic_sec() < deadline_sec)
            clock_sleep(0.02);
    }
    return MIN(result, 0);
}

int migration_each_left(const struct home *home, int64_t most_runs, packed_visitor *visit, void *context) {
    CLEANUP(sql_close) struct database database = {0};
    AUTO_RESET sqlite3_stmt *rows = NULL;
    int result = open_database(&database, home, "mode=rw", false);
    /* Even a reader makes two files beside the database, which a full or read-only folder does not allow. An
     * exclusive one needs only the log, and an immutable one nothing. */
    if (result < 0 && result != -EBUSY)
        result = open_database(&database, home, "mode=rw", true);
    if (result < 0 && result != -EBUSY)
        result = open_database(&database, home, "immutable=1", false);
    if (result < 0)
        return migration_is_due(home) ? result : 0;
    for (result = select_newest(&database, &rows, most_runs, INT64_MAX); result > 0;
         result = sql_next(rows)) {
        struct packed packed = packed_of(rows);
        if (packed_check(&packed) && (result = visit(&packed, context)) < 0 && result != -EBADMSG)
            break;
    }
    return result;
}
