/* Adds imported runs, many to a transaction. */
#include "history/checkpoint.h"
#include "history/history.h"
#include "history/store.h"
#include "os/clock.h"

/* An added run was published at no time, so it never replaces one that headroom recorded or added before. */
#define NEVER_PUBLISHED 0

/* Each commit waits for the disk, and rewrites most pages of each index. */
#define COMMIT_RUNS 32768

/* Added runs wait in the overlay, which has one index where the database has ten. So those that would be
 * evicted at once never cost an insert and a delete there. This bounds its temporary file. */
#define MOST_WAITING_RUNS 1000000

/* The file is in place before the index lists it. Should the index then fail, the next reader folds the file
 * in. */
static int publish_added(struct history *history) {
    char sql[160];
    int result = runfile_commit(&history->added, clock_epoch_sec());
    snprintf(sql, sizeof sql, "INSERT INTO indexed_files VALUES ('%s')", history->added.name.text);
    runfile_release(&history->added);
    return result < 0 ? result : database_run(&history->database, sql);
}

static int store_added(struct history *history, const struct packed *packed) {
    int result = rows_put(packed, &history->database);
    if (result <= 0 || !history->home.shared)
        return result < 0 ? result : 0;
    result = runfile_add(&history->added, packed);
    return result == 0 && history->added.count == RUNFILE_FULL_RUNS ? publish_added(history) : result;
}

/* Stores the next rows in one transaction. Returns 1 if there may be more. */
static int store_batch(struct history *history, sqlite3_stmt *rows) {
    int more = 1, result = database_run(&history->database, "BEGIN IMMEDIATE");
    for (size_t i = 0; i < COMMIT_RUNS && result == 0 && (more = statement_step(rows)) > 0; i++) {
        struct packed packed = statement_packed(rows, 0);
        result = store_added(history, &packed);
    }
    if (result == 0 && history->added.count > 0)
        result = publish_added(history);
    result = database_finish(&history->database, result < 0 ? result : more);
    runfile_release(&history->added);
    return result;
}

static int store_batches(struct history *history) {
    AUTO_FINALIZE sqlite3_stmt *rows = NULL;
    int result = database_prepare(&history->database, "SELECT data FROM added", &rows);
    while (result >= 0 && (result = store_batch(history, rows)) > 0)
        ;
    return result;
}

/* Evicts and commits. */
static int trim(struct history *history) {
    int result = database_finish(&history->database, rows_trim(&history->database, history->home.max_runs));
    history->evicted_count += result > 0 ? result : 0;
    return result < 0 ? result : 0;
}

static int store_waiting(struct history *history) {
    history->waiting_count = 0;
    int result = trim(history);
    if (result == 0)
        result = rows_end_overlay(&history->database);
    if (result == 0)
        result = store_batches(history);
    if (result == 0)
        result = database_run(&history->database, "DROP TABLE added; BEGIN IMMEDIATE");
    return result < 0 ? result : trim(history);
}

static int begin_waiting(struct history *history) {
    int result = rows_begin_overlay(&history->database);
    return result < 0 ? result
                      : database_run(&history->database, "PRAGMA main.cache_size = -65536;"
                                                         "PRAGMA temp.cache_size = -32768;"
                                                         "PRAGMA temp.secure_delete = OFF; BEGIN");
}

/* A running run is a checkpoint like any other, and counts as lost if nobody keeps it up. */
static int add_running(struct history *history, const struct record *record) {
    AUTO_FINALIZE sqlite3_stmt *rows = NULL;
    int result = database_prepare(&history->database, "SELECT 1 FROM all_runs WHERE id = ?1", &rows);
    if (result == 0)
        sqlite3_bind_text(rows, 1, record->run.job.id, -1, SQLITE_STATIC);
    if (result < 0 || (result = statement_step(rows)) != 0 || checkpoint_exists(&history->home, record))
        return result < 0 ? result : 0;
    result = checkpoint_write(&history->home, record, NEVER_PUBLISHED);
    return result < 0 ? result : 1;
}

int history_add(struct history *history, const struct record *record, struct error *error) {
    int result = history->waiting_count == MOST_WAITING_RUNS ? store_waiting(history) : 0;
    if (result == 0 && history->waiting_count++ == 0)
        result = begin_waiting(history);
    if (result == 0)
        result = record->run.status == HR_RUNNING
                     ? add_running(history, record)
                     : rows_put_record(record, NEVER_PUBLISHED, &history->database);
    return result < 0 ? store_fail(history, database_finish(&history->database, result), error) : result;
}

int history_flush(struct history *history, struct error *error) {
    int result = history->waiting_count > 0 ? store_waiting(history) : 0, evicted = history->evicted_count;
    history->evicted_count = 0;
    if (result == 0)
        store_fold_all(history); /* so that the next reader finds nothing left to reindex */
    if (result == 0 && history->home.shared)
        run_folder_compact(&history->home.runs, history->home.max_runs);
    return result < 0 ? store_fail(history, result, error) : evicted;
}
