#include "history/checkpoint.h"
#include "history/store.h"
#include "os/clock.h"

/* An added run was published at no time, so it never replaces one that headroom recorded or added before. */
#define NEVER_PUBLISHED 0

/* Each commit waits for the disk. */
#define LOCAL_BATCH_RUNS 4096

/* The file is in place before the index says so. Should the index then fail, the next visit reads the file.
 */
static int publish_added(struct history *history) {
    struct runfile_name name;
    char sql[160];
    int result = draft_sync(&history->added.draft);
    if (result == 0)
        result = shelf_commit(&history->added, clock_epoch_sec(), &name);
    if (result < 0)
        return result;
    snprintf(sql, sizeof sql, "INSERT INTO indexed_files VALUES ('%s')", name.text);
    return database_run(&history->database, sql);
}

static int finish_batch(struct history *history) {
    if (sqlite3_get_autocommit(history->database.handle))
        return 0;
    int result = store_finish(history, history->added.count > 0 ? publish_added(history) : 0);
    runfile_release(&history->added);
    history->added_count = 0;
    return result;
}

static int add_packed(struct history *history, const struct packed *packed) {
    bool idle = sqlite3_get_autocommit(history->database.handle);
    int added = idle ? database_run(&history->database, "BEGIN IMMEDIATE") : 0;
    if (added < 0 || (added = rows_put(packed, &history->database)) <= 0)
        return added;
    int result = 0;
    if (history->home.shared && !history->added.draft.stream)
        result = draft_begin(&history->added.draft, history->home.runs.fd, history->home.runs.file_mode);
    if (history->home.shared && result == 0)
        result = runfile_add(&history->added, packed);
    if (result == 0 && ++history->added_count == (history->home.shared ? STORE_BATCH_RUNS : LOCAL_BATCH_RUNS))
        result = finish_batch(history);
    return result < 0 ? result : 1;
}

/* A running run is a checkpoint like any other, and counts as lost if nobody keeps it up. */
static int add_running(struct history *history, const struct record *record) {
    AUTO_FINALIZE sqlite3_stmt *rows = NULL;
    struct history_filter same = {.id = record->run.job.id};
    int result = store_select(history, "SELECT 1 FROM runs", &same, "", &rows);
    if (result < 0 || (result = statement_step(rows)) != 0 ||
        checkpoint_exists(&history->home, &record->run.job))
        return result < 0 ? result : 0;
    result = checkpoint_write(&history->home, record, NEVER_PUBLISHED);
    return result < 0 ? result : 1;
}

int history_add(struct history *history, const struct record *record, struct error *error) {
    CLEANUP(packed_release) struct packed packed = {0};
    int result;
    if (record->run.status == HR_RUNNING)
        result = add_running(history, record);
    else if ((result = record_pack(record, NEVER_PUBLISHED, &packed)) == 0)
        result = add_packed(history, &packed);
    if (result >= 0)
        return result;
    store_finish(history, result);
    runfile_release(&history->added);
    return store_fail(history, result, error);
}

int history_flush(struct history *history, struct error *error) {
    int result = finish_batch(history);
    if (result == 0)
        result = rows_trim(&history->database, history->home.max_runs);
    if (result >= 0 && history->home.shared)
        shelf_compact(&history->home.runs, history->home.max_runs);
    return result < 0 ? store_fail(history, result, error) : result;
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
        result = shelf_purge(&history->home.runs, is_doomed, lookup);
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
