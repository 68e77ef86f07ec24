#include "history/checkpoint.h"
#include "history/store.h"
#include "os/clock.h"

/* An added run was published at no time, so it never replaces one that headroom recorded or added before. */
#define NEVER_PUBLISHED 0

/* Each commit waits for the disk, and rewrites most pages of each index. */
#define COMMIT_RUNS 32768

/* Added runs wait in the overlay, which has one index where the database has ten. So those that would be
 * evicted at once never cost an insert and a delete there. This bounds its temporary file. */
#define MOST_WAITING_RUNS 1000000

/* The file is in place before the index says so. Should the index then fail, the next visit reads the file.
 */
static int publish_added(struct history *history) {
    struct runfile_name name;
    char sql[160];
    int result = draft_sync(&history->added.draft);
    if (result == 0)
        result = run_folder_commit(&history->added, clock_epoch_sec(), &name);
    runfile_release(&history->added);
    if (result < 0)
        return result;
    snprintf(sql, sizeof sql, "INSERT INTO indexed_files VALUES ('%s')", name.text);
    return database_run(&history->database, sql);
}

static int store_added(struct history *history, const struct packed *packed) {
    int result = rows_put(packed, &history->database);
    if (result <= 0 || !history->home.shared)
        return result < 0 ? result : 0;
    if (!history->added.draft.stream)
        result = draft_begin(&history->added.draft, history->home.runs.fd, history->home.runs.file_mode);
    if (result >= 0)
        result = runfile_add(&history->added, packed);
    return result == 0 && history->added.count == STORE_BATCH_RUNS ? publish_added(history) : result;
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
    result = store_finish(history, result < 0 ? result : more);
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
    int result = store_finish(history, rows_trim(&history->database, history->home.max_runs));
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
    struct history_filter same = {.id = record->run.job.id};
    int result = store_select(history, "SELECT 1 FROM known", &same, "", &rows);
    if (result < 0 || (result = statement_step(rows)) != 0 ||
        checkpoint_exists(&history->home, &record->run.job))
        return result < 0 ? result : 0;
    result = checkpoint_write(&history->home, record, NEVER_PUBLISHED);
    return result < 0 ? result : 1;
}

static int add_ended(struct history *history, const struct record *record) {
    CLEANUP(packed_release) struct packed packed = {0};
    int result = record_pack(record, NEVER_PUBLISHED, &packed);
    return result < 0 ? result : rows_put(&packed, &history->database);
}

int history_add(struct history *history, const struct record *record, struct error *error) {
    int result = history->waiting_count == MOST_WAITING_RUNS ? store_waiting(history) : 0;
    if (result == 0 && history->waiting_count++ == 0)
        result = begin_waiting(history);
    if (result == 0)
        result = record->run.status == HR_RUNNING ? add_running(history, record) : add_ended(history, record);
    return result < 0 ? store_fail(history, store_finish(history, result), error) : result;
}

int history_flush(struct history *history, struct error *error) {
    int result = history->waiting_count > 0 ? store_waiting(history) : 0, evicted = history->evicted_count;
    history->evicted_count = 0;
    if (result == 0 && history->home.shared)
        run_folder_compact(&history->home.runs, history->home.max_runs);
    return result < 0 ? store_fail(history, result, error) : evicted;
}

static int is_doomed(const struct record *record, void *lookup) {
    sqlite3_bind_text(lookup, 1, record->run.job.id, -1, SQLITE_STATIC);
    int result = statement_step(lookup);
    sqlite3_reset(lookup);
    return result;
}

static int purge_files(struct history *history) {
    AUTO_FINALIZE sqlite3_stmt *lookup = NULL;
    int result = database_prepare(&history->database, "SELECT 1 FROM doomed WHERE id = ?1", &lookup);
    if (result == 0)
        result = run_folder_purge(&history->home.runs, is_doomed, lookup);
    return result < 0 ? result : home_next_generation(&history->home);
}

static int mark_doomed(struct history *history, const struct history_filter *filter) {
    AUTO_FINALIZE sqlite3_stmt *marking = NULL;
    int result =
        database_run(&history->database, "PRAGMA secure_delete = ON;"
                                         "CREATE TEMP TABLE IF NOT EXISTS doomed (id TEXT PRIMARY KEY);"
                                         "DELETE FROM doomed");
    if (result == 0)
        result = store_select(history, "INSERT INTO doomed SELECT id FROM runs", filter, "", &marking);
    if (result == 0)
        result = statement_step(marking);
    return result < 0 ? result : sqlite3_changes(history->database.handle);
}

int history_forget(struct history *history, const struct history_filter *filter, struct error *error) {
    int count = mark_doomed(history, filter), result = count;
    if (count > 0 && history->home.shared)
        result = purge_files(history);
    if (count > 0 && result >= 0)
        result = database_run(&history->database,
                              "DELETE FROM runs WHERE id IN doomed; PRAGMA wal_checkpoint(TRUNCATE)");
    return result < 0 ? store_fail(history, result, error) : count;
}
