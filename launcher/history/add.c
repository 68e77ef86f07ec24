/* Adds imported runs, many to a transaction. */
#include "history/checkpoint.h"
#include "history/history.h"
#include "history/store.h"
#include "os/clock.h"
#include <errno.h>
#include <math.h>
#include <sys/param.h>

/* An added run was published at no time, so it never replaces one that headroom recorded or added before. */
#define NEVER_PUBLISHED 0

/* But a log's row does replace what was made of it before there was a job_id, when memory was that of all
 * nodes. */
#define AFTER_OLD_IMPORTS_SEC 1e-6

/* Each commit waits for the disk, and rewrites most pages of each index. */
#define COMMIT_RUNS 32768

/* Added runs wait in the overlay, which has one index where the database has ten. So those that would be
 * evicted at once never cost an insert and a delete there. This bounds its temporary file. */
#define MOST_WAITING_RUNS 1000000

/* The file is in place before the index lists it. Should the index then fail, the next reader folds the file
 * in. */
static int publish_added(struct history *history) {
    int result = runfile_commit(&history->added, clock_epoch_sec());
    struct runfile_name name = history->added.name;
    runfile_release(&history->added);
    return result < 0 ? result : store_index_file(history, name.text);
}

static int store_added(struct history *history, const struct packed *packed) {
    int result =
        history->home.shared ? runfile_add(&history->added, packed) : rows_put(packed, &history->database);
    return result == 0 && history->added.count == RUNFILE_FULL_RUNS ? publish_added(history) : MIN(result, 0);
}

/* Stores the next rows in one transaction. Returns 1 if there may be more. */
static int store_batch(struct history *history, sqlite3_stmt *rows) {
    int more = 1, result = database_run(&history->database, "BEGIN IMMEDIATE");
    for (size_t i = 0; i < COMMIT_RUNS && result == 0 && (more = statement_step(rows)) > 0; i++) {
        struct packed packed;
        if ((result = rows_packed(&history->database, sqlite3_column_value(rows, 0), &packed)) == 0)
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

static int write_part(const struct record *part, void *home) {
    return checkpoint_write(home, part, clock_epoch_sec());
}

/* The parts of an incomplete run wait for the others, as if their nodes had written them. */
static int add_merged(const struct record *record, void *context) {
    struct history *history = context;
    int result = 0;
    if (parts_are_whole(&record->run))
        return rows_put_record(record, NEVER_PUBLISHED, &history->database);
    for (size_t i = 0; i < history->parts.run_count && result == 0; i++)
        result = packed_visit(&history->parts.run[i].packed, true, write_part, &history->home);
    return result;
}

static int store_waiting(struct history *history) {
    history->waiting_count = 0;
    history->parts = (struct merger){add_merged, history, true, history->parts.parts, history->parts.count};
    int result = merger_flush(&history->parts);
    result = result < 0 ? database_finish(&history->database, result) : trim(history);
    if (result == 0)
        result = rows_end_overlay(&history->database);
    if (result == 0)
        result = store_batches(history);
    if (result < 0 || (result = database_run(&history->database, "DROP TABLE added")) < 0 ||
        history->home.shared)
        return result;
    result = database_run(&history->database, "BEGIN IMMEDIATE");
    return result < 0 ? result : trim(history);
}

static int begin_waiting(struct history *history) {
    int result = rows_begin_overlay(&history->database);
    return result < 0 ? result
                      : database_run(&history->database, "PRAGMA main.cache_size = -65536;"
                                                         "PRAGMA temp.cache_size = -32768;"
                                                         "PRAGMA temp.secure_delete = OFF; BEGIN");
}

static int refuse(const struct packed *packed, void *context) {
    (void)packed, (void)context;
    return -EEXIST;
}

/* A running run is a checkpoint like any other, and counts as lost if nobody keeps it up. */
static int add_unfinished(struct history *history, const struct record *record) {
    int result = rows_find(&history->database, record->run.job.id, refuse, NULL);
    if (result < 0 || checkpoint_exists(&history->home, record))
        return result == -EEXIST ? 0 : result;
    result = record->part.count > 0 ? merger_add_record(record, &history->parts)
                                    : checkpoint_write(&history->home, record, NEVER_PUBLISHED);
    return result < 0 ? result : 1;
}

/* A log without dates gives its rows new starts each time, so the run time must differ too. */
static int is_other_job(const struct packed *packed, void *added) {
    const struct hr_run *run = added;
    struct unpacked stored;
    bool differs = record_peek(packed, &stored) == 0 &&
                   fabs(stored.record.run.job.start_sec - run->job.start_sec) > 1 &&
                   fabs(stored.record.run.runtime_sec - run->runtime_sec) > 1;
    return differs ? -EEXIST : 0;
}

/* A log that names no cluster can give two jobs one id, and the second then gets its start added. */
static int add_log_row(struct history *history, const struct record *record) {
    struct record renamed = *record;
    char id[PACK_MAX_TEXT_BYTES];
    int result = rows_find(&history->database, record->run.job.id, is_other_job, &renamed.run);
    if (result == -EEXIST) {
        snprintf(id, sizeof id, "%.4000s-%.0f", record->run.job.id, record->run.job.start_sec);
        renamed.run.job.id = id;
    }
    return result < 0 && result != -EEXIST
               ? result
               : rows_put_record(&renamed, AFTER_OLD_IMPORTS_SEC, &history->database);
}

static int add_ended(struct history *history, const struct record *record) {
    bool has_job_id = hr_job_text(&record->run.job, HR_ATTR_JOB_ID);
    int result = (has_job_id || record->scheduler_job) && !history->known.keys
                     ? repeat_rows_read(&history->database, 0, INFINITY, NULL, &history->known)
                     : 0;
    if (result == 0)
        result = has_job_id && !record->mode ? add_log_row(history, record)
                                             : rows_put_record(record, NEVER_PUBLISHED, &history->database);
    return result > 0 && repeats_have(&history->known, record) ? 0 : result;
}

int history_add(struct history *history, const struct record *record, struct error *error) {
    int result = history->waiting_count == MOST_WAITING_RUNS ? store_waiting(history) : 0;
    if (result == 0 && history->waiting_count++ == 0)
        result = begin_waiting(history);
    if (result == 0)
        result = record->run.status == HR_RUNNING || record->part.count > 0 ? add_unfinished(history, record)
                                                                            : add_ended(history, record);
    return result < 0 ? store_fail(history, database_finish(&history->database, result), error) : result;
}

int history_flush(struct history *history, struct error *error) {
    int result = history->waiting_count > 0 ? store_waiting(history) : 0, evicted = history->evicted_count;
    history->evicted_count = 0;
    if (result < 0)
        return store_fail(history, result, error);
    store_fold_all(history); /* so that the next reader finds nothing left to reindex */
    int64_t before = rows_count(&history->database);
    store_tidy_all(history);
    return evicted + (int)MAX(before - rows_count(&history->database), 0);
}
