/* Lists, looks up and deletes the runs that a command selects. */
#include "history/checkpoint.h"
#include "history/history.h"
#include "history/repeat_rows.h"
#include "history/store.h"
#include <errno.h>
#include <string.h>

static const char *const conditions[] = {
    " AND id = ?1",
    " AND (name = ?2 OR name GLOB ?2)",
    " AND (user = ?3 OR user GLOB ?3)",
    " AND status = ?4",
    " AND start >= ?5",
    " AND start < ?6",
};

/* For what is in no column, since few queries ask for it, and for the names that an index has only as hashes.
 */
static void accepts(sqlite3_context *context, int count, sqlite3_value **values) {
    struct history *history = sqlite3_user_data(context);
    struct packed packed;
    struct unpacked unpacked;
    sqlite3_result_int(context,
                       count == 1 && rows_packed(&history->database, values[0], &packed) == 0 &&
                           (history->accepted->name ? record_unpack : record_peek)(&packed, &unpacked) == 0 &&
                           history_filter_accepts(history->accepted, &unpacked.record));
}

static int prepare_filtered(struct history *history, const char *head, const struct history_filter *filter,
                            const char *tail, sqlite3_stmt **statement) {
    bool has_hashes = history->database.places;
    const char *texts[] = {filter->id, has_hashes ? NULL : filter->name, filter->user, filter->status};
    double times[] = {filter->since_sec, filter->before_sec};
    char sql[1024], *end = stpcpy(stpcpy(sql, head), " WHERE 1");
    for (size_t i = 0; i < COUNT_OF(conditions); i++)
        if (i < COUNT_OF(texts) ? texts[i] != NULL : times[i - COUNT_OF(texts)] != 0)
            end = stpcpy(end, conditions[i]);
    if (filter->account || filter->qos || filter->job_id || (has_hashes && filter->name)) {
        history->accepted = filter;
        sqlite3_create_function(history->database.handle, "accepts", 1, SQLITE_UTF8, history, accepts, NULL,
                                NULL);
        end = stpcpy(end, " AND accepts(data)");
    }
    stpcpy(filter->id ? end : stpcpy(end, " AND id NOT IN (SELECT id FROM repeats)"), tail);
    int result = database_prepare(&history->database, sql, statement);
    for (int i = 0; i < (int)COUNT_OF(texts) && result == 0; i++)
        sqlite3_bind_text(*statement, i + 1, texts[i], -1, SQLITE_STATIC);
    for (int i = 0; i < (int)COUNT_OF(times) && result == 0; i++)
        sqlite3_bind_double(*statement, (int)COUNT_OF(texts) + i + 1, times[i]);
    return result;
}

/* Looks only around the runs that the filter selects, so that a short list costs little in a long history. */
static int hide_repeats(struct history *history, const struct history_filter *filter) {
    CLEANUP(repeats_release) struct repeats repeats = {0};
    AUTO_FINALIZE sqlite3_stmt *span = NULL;
    struct history_filter any_status = *filter; /* a repeat may complete a lost run */
    char tail[64] = ")";
    any_status.status = NULL;
    if (filter->newest > 0 && !filter->status)
        snprintf(tail, sizeof tail, " ORDER BY start DESC LIMIT 3 * %u)", filter->newest);
    int result = database_run(&history->database, "DELETE FROM repeats");
    if (result == 0)
        result = prepare_filtered(history, "SELECT min(start), max(start) FROM (SELECT start FROM all_runs",
                                  &any_status, tail, &span);
    if (result < 0 || (result = statement_step(span)) < 0)
        return result;
    double first_sec = sqlite3_column_double(span, 0), last_sec = sqlite3_column_double(span, 1);
    statement_release(&span);
    result = repeat_rows_read(&history->database, first_sec, last_sec, filter->name, &repeats);
    return result < 0 ? result : repeat_rows_mark(&history->database, &repeats);
}

static int select_runs(struct history *history, const struct history_filter *filter, sqlite3_stmt **rows) {
    char tail[128];
    if (filter->newest == 0)
        return prepare_filtered(history, "SELECT data, start, seq FROM all_runs", filter,
                                " ORDER BY start, seq", rows);
    snprintf(tail, sizeof tail, " ORDER BY start DESC, seq DESC LIMIT %u) ORDER BY start, seq",
             filter->newest);
    return prepare_filtered(history, "SELECT data FROM (SELECT data, start, seq FROM all_runs", filter, tail,
                            rows);
}

int history_each(struct history *history, const struct history_filter *filter, record_visitor *visit,
                 void *context, struct error *error) {
    AUTO_FINALIZE sqlite3_stmt *rows = NULL;
    int result = hide_repeats(history, filter);
    result = result < 0 ? result : select_runs(history, filter, &rows);
    while (result >= 0 && (result = statement_step(rows)) > 0) {
        struct packed packed;
        if ((result = rows_packed(&history->database, sqlite3_column_value(rows, 0), &packed)) == -ENOENT)
            result = 0;
        else if (result == 0)
            result = packed_visit(&packed, filter->with_events, visit, context);
        if (result < 0 && result != -EBADMSG)
            return error_errno(error, result, "cannot list the runs");
        history->damaged_count += result < 0;
        result = 0;
    }
    return result < 0 ? store_fail(history, result, error) : 0;
}

/* Returns how many ids the query found, up to two. */
static int find_ids(struct history *history, const char *sql, const char *word, char *ids[2]) {
    AUTO_FINALIZE sqlite3_stmt *rows = NULL;
    int count = 0, result = database_prepare(&history->database, sql, &rows);
    if (result == 0)
        sqlite3_bind_text(rows, 1, word, -1, SQLITE_STATIC);
    while (result >= 0 && count < 2 && (result = statement_step(rows)) > 0) {
        const char *id = (const char *)sqlite3_column_text(rows, 0);
        if (!id || !(ids[count++] = strdup(id)))
            return -ENOMEM;
    }
    return result < 0 ? result : count;
}

int history_resolve(struct history *history, const char *word, char **id, struct error *error) {
    static const char last[] = "SELECT id, start, seq FROM all_runs WHERE id NOT IN (SELECT id FROM repeats)"
                               " ORDER BY start DESC, seq DESC LIMIT 1";
    static const char prefixed[] =
        "SELECT id FROM all_runs WHERE id >= ?1 AND id < ?1 || x'ff' ORDER BY id LIMIT 2";
    bool wants_last = strcmp(word, "last") == 0;
    char *ids[2] = {0};
    int count = wants_last ? hide_repeats(history, &(struct history_filter){.newest = 1}) : 0, result = 0;
    if (count >= 0)
        count = *word ? find_ids(history, wants_last ? last : prefixed, word, ids) : 0;
    if (count < 0)
        result = store_fail(history, count, error);
    else if (count == 0 && wants_last)
        result = error_set(error, -ENOENT, "the history in %s has no runs yet", history->home.path);
    else if (count == 0)
        result = error_set(error, -ENOENT, "no run has the id \"%s\": 'headroom history' lists them", word);
    else if (count > 1 && strcmp(ids[0], word) != 0)
        result = error_set(error, -EEXIST, "more than one id starts with \"%s\", such as %s and %s", word,
                           ids[0], ids[1]);
    if (result == 0)
        *id = ids[0];
    else
        free(ids[0]);
    free(ids[1]);
    return result;
}

bool history_has_gaps(const struct history *history, struct error *note) {
    if (history->damaged_count > 0)
        error_set(note, 0, "passed over %zu damaged runs or files of the history in %s",
                  history->damaged_count, history->home.path);
    else if (history->newer_count > 0)
        error_set(note, 0, "passed over %zu files in %s that are from a newer headroom", history->newer_count,
                  history->home.path);
    return history->damaged_count + history->newer_count > 0;
}

bool history_is_full(struct history *history) {
    if (history->site)
        return site_is_full(history->site);
    return (size_t)rows_count(&history->database) >= history->home.max_runs;
}

int history_each_running(record_visitor *visit, void *context, struct error *error) {
    CLEANUP(home_close) struct home home;
    int result = home_open(&home, false, error);
    if (result < 0)
        return result;
    CLEANUP(repeat_filter_release) struct repeat_filter filter = {visit, context};
    if ((result = checkpoint_each(&home, NULL, repeat_filter_add, &filter)) == 0)
        result = repeat_filter_flush(&filter);
    return result < 0 ? database_explain(error, result, home.path) : 0;
}

static int is_forgotten(const struct record *record, void *lookup) {
    sqlite3_bind_text(lookup, 1, record->run.job.id, -1, SQLITE_STATIC);
    return statement_step_once(lookup);
}

static int purge_files(struct history *history, struct site *site) {
    AUTO_FINALIZE sqlite3_stmt *lookup = NULL;
    int result = database_prepare(&history->database, "SELECT 1 FROM forgotten WHERE id = ?1", &lookup);
    if (result == 0 && site)
        return site_purge(site, is_forgotten, lookup);
    if (result == 0)
        result = checkpoint_purge(&history->home, is_forgotten, lookup);
    if (result == 0)
        result = run_folder_purge(&history->home.runs, is_forgotten, lookup);
    if (history->home.shared)
        home_renew_mark(&history->home);
    return result;
}

/* Returns how many runs it put in the table `forgotten`, not counting their repeats. */
static int mark_forgotten(struct history *history, const struct history_filter *filter) {
    AUTO_FINALIZE sqlite3_stmt *marking = NULL;
    int result =
        database_run(&history->database, "PRAGMA secure_delete = ON;"
                                         "CREATE TEMP TABLE IF NOT EXISTS forgotten (id TEXT PRIMARY KEY);"
                                         "DELETE FROM forgotten");
    if (result == 0)
        result = hide_repeats(history, filter);
    if (result == 0)
        result = prepare_filtered(history, "INSERT INTO forgotten SELECT id FROM all_runs", filter,
                                  " AND status != 'running'", &marking);
    if (result == 0)
        result = statement_step(marking);
    int count = sqlite3_changes(history->database.handle);
    /* A log's record may be behind the hooks', and that behind a command's. */
    for (int depth = 0; depth < SOURCE_LOG && result == 0; depth++)
        result =
            database_run(&history->database,
                         "INSERT OR IGNORE INTO forgotten SELECT id FROM repeats WHERE kept IN forgotten");
    return result < 0 ? result : count;
}

int history_forget(struct history *history, struct site *site, const struct history_filter *filter,
                   struct error *error) {
    static const char delete[] = "DELETE FROM temp.runs WHERE id IN forgotten;"
                                 "DELETE FROM main.runs WHERE id IN forgotten;"
                                 "PRAGMA main.wal_checkpoint(TRUNCATE)";
    int count = mark_forgotten(history, filter), result = count;
    if (count > 0 && site && (result = site_open_writable(site, error)) < 0)
        return result;
    if (count > 0 && (site || history->home.runs.fd >= 0))
        result = purge_files(history, site);
    if (site)
        site_close(site);
    if (count > 0 && result >= 0)
        result = database_run(&history->database, delete);
    return result < 0 ? store_fail(history, result, error) : count;
}
