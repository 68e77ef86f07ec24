#include "history/store.h"
#include "history/checkpoint.h"
#include "history/reindex.h"
#include "history/remnants.h"
#include "history/upgrade.h"
#include "os/clock.h"
#include "os/format.h"
#include <errno.h>

/* A listing can miss runs that a merge is moving, so a shared folder is read until nothing is new. */
#define MAX_PASSES 8

/* A job reads fewer files than this without folding them in, which spares it a wait for the disk. */
#define BACKLOG_FILES 32

static int connect_index(struct history *history) {
    char path[PATH_MAX];
    if (!home_index_path(&history->home, path))
        return database_open(&history->database, NULL, 0);
    remnants_remove_beside(path, "*-v1.db*"); /* the indexes of release 0.2 hold commands */
    if (database_check(path) < 0)
        unlink(path);
    int result = database_create(path);
    if (result == 0)
        result = database_open(&history->database, path, history->timeout_ms);
    if (result == 0 && sqlite3_db_readonly(history->database.handle, "main") == 0)
        return database_run(&history->database, "PRAGMA synchronous = OFF"); /* it can be made again */
    if (result == -EUCLEAN)
        unlink(path);
    database_close(&history->database);
    return database_open(&history->database, NULL, 0);
}

int store_connect(struct history *history, bool create) {
    const char *path = history->home.database;
    database_close(&history->database);
    if (history->home.shared) {
        int result = connect_index(history);
        history->database.places = &history->places;
        return result;
    }
    int result = create ? database_create(path) : 0;
    return result < 0 ? result
                      : database_open(&history->database, access(path, F_OK) == 0 ? path : NULL,
                                      history->timeout_ms);
}

int store_fail(struct history *history, int code, struct error *error) {
    char path[PATH_MAX];
    if (code != -EUCLEAN || !history->home.shared || !home_index_path(&history->home, path))
        return database_explain(error, code, history->home.path);
    unlink(path);
    return error_set(error, code, "this node's index of the history was damaged, and will be made again");
}

/* Lists the published files, with those that the index has marked as done. Returns how many of the index's
 * files are gone, and with `drops` takes those out of it. */
static int list_files(struct history *history, struct file_list *list, bool drops) {
    AUTO_FINALIZE sqlite3_stmt *names = NULL;
    int gone_count = 0, result = run_folder_list(&history->home.runs, list);
    history->newer_count = list->newer_count;
    if (result < 0 || !history->home.shared)
        return result;
    result = database_prepare(&history->database, "SELECT name FROM indexed_files", &names);
    while (result >= 0 && (result = statement_step(names)) > 0) {
        struct runfile_name name;
        const char *text = (const char *)sqlite3_column_text(names, 0);
        TEXT_SET(name.text, "%s", text ? text : "");
        struct listed_file *file = file_list_find(list, name.text);
        gone_count += !file;
        if (file)
            file->done = true;
        else if (drops)
            result = places_drop_file(&history->database, name.text);
    }
    return result < 0 ? result : gone_count;
}

static int count_waiting(const struct file_list *list) {
    int count = 0;
    for (size_t i = 0; i < list->count; i++)
        count += !list->files[i].done;
    return count;
}

struct file_indexing {
    struct database *index;
    const char *name;
    bool needs_masking;
};

static int index_run(const struct packed *packed, void *context) {
    struct file_indexing *file = context;
    file->needs_masking |= packed_needs_masking(packed);
    return rows_put_place(packed, file->name, file->index);
}

int store_index_file(struct history *history, const char *name) {
    AUTO_FINALIZE sqlite3_stmt *insert = NULL;
    struct file_indexing file = {&history->database, name};
    int outcome = runfile_read(history->home.runs.fd, name, index_run, &file);
    int result = outcome < 0 && outcome != -EBADMSG
                     ? outcome
                     : database_prepare(file.index, "REPLACE INTO indexed_files VALUES (?1, ?2)", &insert);
    if (result < 0)
        return result;
    sqlite3_bind_text(insert, 1, name, -1, SQLITE_STATIC);
    sqlite3_bind_int(insert, 2, file.needs_masking);
    return (result = statement_step(insert)) < 0 ? result : outcome;
}

static int put_masked(const struct packed *packed, void *database) {
    return packed_visit_masked(packed, rows_put, database);
}

/* Newest first, so that a node with no index yet soon has the runs that matter most. */
static int take_files(struct history *history, struct file_list *list, size_t most_runs) {
    for (size_t i = 0, runs = 0; i < list->count && runs < most_runs; i++) {
        struct listed_file *file = &list->files[i];
        if (file->done)
            continue;
        runs += file->count;
        file->done = true;
        int result =
            history->home.shared && !history->has_overlay
                ? store_index_file(history, file->name.text)
                : runfile_read(history->home.runs.fd, file->name.text, put_masked, &history->database);
        if (result < 0 && result != -EBADMSG)
            return result;
        history->damaged_count += result < 0;
        file->count = result < 0 ? 0 : file->count;
    }
    return 0;
}

static void remove_files(struct history *history, const struct file_list *list) {
    for (const struct listed_file *file = list->files; file < list->files + list->count; file++) {
        if (file->done && file->count == 0)
            runfile_set_aside(history->home.runs.fd, file->name.text);
        else if (file->done)
            unlinkat(history->home.runs.fd, file->name.text, 0);
    }
}

/* A merged file is taken in before its sources are dropped, so that its runs keep their rows. */
static int fold_batch(struct history *history, struct file_list *list) {
    CLEANUP(file_list_release) struct file_list later = {0};
    int gone_count = list_files(history, list, false);
    int result = gone_count < 0 ? gone_count : take_files(history, list, RUNFILE_FULL_RUNS);
    if (result >= 0 && gone_count > 0)
        result = list_files(history, &later, true);
    if (result < 0 || history->home.shared) /* an index loses runs as its files do */
        return result;
    result = reindex_step(&history->database);
    return result < 0 ? result : rows_trim(&history->database, history->home.max_runs);
}

static int has_work(struct history *history) {
    CLEANUP(file_list_release) struct file_list list = {0};
    int result = list_files(history, &list, false);
    return result < 0 ? result
                      : result > 0 || count_waiting(&list) > 0 || reindex_steps_left(&history->database) > 0;
}

int store_fold(struct history *history) {
    CLEANUP(file_list_release) struct file_list list = {0};
    int result = has_work(history);
    if (result <= 0)
        return result;
    if (history->database.is_temporary && !history->home.shared)
        return -EROFS;
    if ((result = database_run(&history->database, "BEGIN IMMEDIATE")) < 0)
        return result;
    if ((result = database_finish(&history->database, fold_batch(history, &list))) < 0)
        return result;
    if (!history->home.shared && !database_was_deleted(&history->database))
        remove_files(history, &list);
    return (result = reindex_steps_left(&history->database)) < 0 ? result : result + count_waiting(&list);
}

int store_fold_all(struct history *history) {
    int result = 0;
    for (int pass = 0; pass < MAX_PASSES && result >= 0; pass++) {
        /* Files that cannot be deleted would never get fewer. */
        for (int before = INT_MAX; (result = store_fold(history)) > 0 && result < before;)
            before = result;
        if (result < 0 || !history->home.shared || (result = has_work(history)) == 0)
            break;
    }
    return result < 0 ? result : 0;
}

int store_begin_overlay(struct history *history) {
    CLEANUP(file_list_release) struct file_list list = {0};
    history->has_overlay = true;
    int result = rows_begin_overlay(&history->database);
    if (result == 0)
        result = checkpoint_each(&history->home, NULL, rows_put, &history->database);
    if (result == 0 && (result = list_files(history, &list, false)) >= 0)
        result = take_files(history, &list, SIZE_MAX);
    return result;
}

static int commit_file(struct history *history) {
    int result = runfile_commit(&history->added, clock_epoch_sec());
    runfile_release(&history->added);
    return result;
}

static int add_to_file(const struct packed *packed, void *context) {
    struct history *history = context;
    int result = packed_is_intact(packed) ? runfile_add(&history->added, packed) : 0;
    return result == 0 && history->added.count == RUNFILE_FULL_RUNS ? commit_file(history) : result;
}

static int copy_database(struct history *history) {
    CLEANUP(database_close) struct database old = {0};
    AUTO_FINALIZE sqlite3_stmt *rows = NULL;
    int result = database_open_immutable(&old, history->home.database);
    if (result == 0)
        result = database_prepare(&old, "SELECT data FROM runs ORDER BY start", &rows);
    if (result == 0)
        result = rows_each(&old, rows, add_to_file, history);
    if (result == 0 && (result = commit_file(history)) == 0)
        fsync(history->home.runs.fd);
    return result;
}

/* Release 0.2 kept a converted database under another name, so that goes too. */
int store_convert_database(struct history *history) {
    if (!history->home.shared)
        return 0;
    int result = access(history->home.database, F_OK) == 0 ? copy_database(history) : 0;
    if (result < 0)
        return result;
    unlinkat(history->home.fd, HOME_DATABASE, 0);
    remnants_remove(history->home.fd, ".", HOME_DATABASE "-*");
    remnants_remove(history->home.fd, ".", HOME_DATABASE ".old*");
    return 0;
}

static void tidy_shared(struct history *history, size_t most_masked_runs) {
    if (history->database.handle && upgrade_files(&history->database, &history->home, most_masked_runs))
        store_fold(history);
    run_folder_compact(&history->home.runs, history->home.max_runs);
}

static bool needs_folding(struct history *history) {
    CLEANUP(file_list_release) struct file_list list = {0};
    struct database *database = &history->database;
    return (database->handle && (reindex_steps_left(database) > 0 || reindex_has_rewritten(database))) ||
           (run_folder_list(&history->home.runs, &list) == 0 &&
            (list.count >= BACKLOG_FILES || upgrade_has_waiting_file(&history->home, &list)));
}

void store_tidy(struct history *history) {
    if (history->home.shared) {
        tidy_shared(history, RUNFILE_FULL_RUNS);
        return;
    }
    if (!needs_folding(history))
        return;
    if (!history->database.handle && store_connect(history, true) < 0) {
        database_close(&history->database);
        return;
    }
    sqlite3_busy_timeout(history->database.handle, 0);
    store_fold(history);
    upgrade_pages(&history->database, &history->home);
    sqlite3_busy_timeout(history->database.handle, history->timeout_ms);
}

void store_tidy_all(struct history *history) {
    if (history->home.shared) {
        tidy_shared(history, SIZE_MAX);
        store_fold_all(history);
    } else {
        upgrade_pages(&history->database, &history->home);
    }
    remnants_blank_damaged(&history->home);
}
