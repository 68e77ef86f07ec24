#include "history/reindex.h"

#include "history/rows.h"
#include <errno.h>
#include <sys/param.h>

#define STEP_ROWS 4096

/* The rows with low < seq <= high are done. Seqs are never used twice. */
struct reindexed {
    int64_t low, high, last;
};

static int read_progress(struct database *database, struct reindexed *done) {
    AUTO_FINALIZE sqlite3_stmt *row = NULL;
    int64_t has_table = 0;
    int result = database_number(database, "SELECT max(seq) FROM main.runs", 0, &done->last);
    done->low = done->high = done->last;
    if (result == 0)
        result = database_number(database, "SELECT 1 FROM main.sqlite_master WHERE name = 'reindexed'", 0,
                                 &has_table);
    if (result < 0 || !has_table ||
        (result = database_prepare(database, "SELECT low, high FROM reindexed WHERE version = ?1", &row)) < 0)
        return result;
    sqlite3_bind_int(row, 1, RECOGNITION_VERSION);
    if ((result = statement_step(row)) > 0) {
        done->low = MAX(MIN(sqlite3_column_int64(row, 0), done->last), 0);
        done->high = MAX(MIN(sqlite3_column_int64(row, 1), done->last), 0);
    }
    return result < 0 ? result : 0;
}

int reindex_steps_left(struct database *database) {
    struct reindexed done = {0};
    int result = database->places ? 0 : read_progress(database, &done);
    return result < 0 ? result
                      : (int)MIN(howmany(done.low, STEP_ROWS) + howmany(done.last - done.high, STEP_ROWS),
                                 INT16_MAX);
}

struct row_rewriting {
    sqlite3_stmt *rows, *update;
    bool has_rewritten;
};

static int update_row(const struct packed *packed, void *context) {
    struct row_rewriting *rewriting = context;
    struct unpacked unpacked;
    int result = record_unpack(packed, &unpacked);
    if (result < 0)
        return result;
    statement_bind_job(rewriting->update, &unpacked.record.run.job, false);
    sqlite3_bind_int64(rewriting->update, 8, sqlite3_column_int64(rewriting->rows, 1));
    sqlite3_bind_blob64(rewriting->update, 9, packed->bytes, packed->size, SQLITE_STATIC);
    rewriting->has_rewritten = true;
    return statement_step_once(rewriting->update);
}

static int rewrite_row(const struct packed *packed, void *rewriting) {
    return packed_needs_masking(packed) ? packed_visit_masked(packed, update_row, rewriting) : 0;
}

static int reindex_rows(struct database *database, int64_t low, int64_t high) {
    AUTO_FINALIZE sqlite3_stmt *rows = NULL;
    AUTO_FINALIZE sqlite3_stmt *update = NULL;
    int result =
        database_prepare(database, "SELECT data, seq FROM main.runs WHERE seq > ?1 AND seq <= ?2", &rows);
    if (result < 0 || (result = database_prepare(
                           database,
                           "UPDATE main.runs SET name = ?2, label = ?3, command_key = ?5, input_key = ?6,"
                           " request_key = ?7, data = ?9 WHERE seq = ?8",
                           &update)) < 0)
        return result;
    sqlite3_bind_int64(rows, 1, low);
    sqlite3_bind_int64(rows, 2, high);
    struct row_rewriting rewriting = {rows, update};
    result = rows_each(database, rows, rewrite_row, &rewriting);
    return result < 0 || !rewriting.has_rewritten
               ? result
               : database_run(database, "CREATE TABLE IF NOT EXISTS " REINDEX_REWRITTEN " (unused)");
}

bool reindex_has_rewritten(struct database *database) {
    int64_t has_table = 0;
    database_number(database, "SELECT 1 FROM main.sqlite_master WHERE name = '" REINDEX_REWRITTEN "'", 0,
                    &has_table);
    return has_table;
}

static int write_progress(struct database *database, int64_t low, int64_t high) {
    char sql[256];
    snprintf(sql, sizeof sql,
             "CREATE TABLE IF NOT EXISTS reindexed (version INTEGER, low INTEGER, high INTEGER);"
             "DELETE FROM reindexed; INSERT INTO reindexed VALUES (%d, %lld, %lld)",
             RECOGNITION_VERSION, (long long)low, (long long)high);
    return database_run(database, sql);
}

int reindex_step(struct database *database) {
    struct reindexed done;
    int result = read_progress(database, &done);
    int64_t high = MIN(done.last, done.high + STEP_ROWS), low = MAX(done.low - STEP_ROWS, 0);
    if (result < 0 || (high == done.high && low == done.low))
        return result;
    if ((result = reindex_rows(database, done.high, high)) == 0)
        result = reindex_rows(database, low, done.low);
    return result < 0 ? result : write_progress(database, low, high);
}
