#include "history/store.h"
#include "history/checkpoint.h"
#include "history/reindex.h"
#include "os/clock.h"
#include <errno.h>

/* A listing can miss runs that a merge is moving, so a shared folder is read until nothing is new. */
#define MAX_PASSES 8

/* A job reads fewer files than this without folding them in, which spares it a wait for the disk. */
#define BACKLOG_FILES 32

static int connect_index(struct history *history) {
    char path[PATH_MAX];
    if (!home_index_path(&history->home, path))
        return database_open(&history->database, NULL, 0);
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
    if (history->home.shared)
        return connect_index(history);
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

static int index_is_current(struct history *history, int64_t generation) {
    int64_t matches;
    int result = database_number(&history->database, "SELECT count(*) FROM generation WHERE number = ?1",
                                 generation, &matches);
    return result < 0 ? result : matches > 0;
}

static int index_reset(struct history *history, int64_t generation) {
    int result = database_run(&history->database,
                              "DELETE FROM runs; DELETE FROM indexed_files; DELETE FROM generation");
    return result < 0
               ? result
               : database_number(&history->database, "INSERT INTO generation VALUES (?1)", generation, NULL);
}

/* Lists the published files, with those that the index has marked as done. */
static int list_files(struct history *history, struct file_list *list) {
    AUTO_FINALIZE sqlite3_stmt *names = NULL;
    int result = run_folder_list(&history->home.runs, list);
    history->newer_count = list->newer_count;
    if (result < 0 || !history->home.shared)
        return result;
    result = database_prepare(&history->database, "SELECT name FROM indexed_files", &names);
    while (result >= 0 && (result = statement_step(names)) > 0) {
        const char *name = (const char *)sqlite3_column_text(names, 0);
        struct listed_file *file = name ? file_list_find(list, name) : NULL;
        if (file)
            file->done = true;
    }
    return result;
}

static int count_waiting(const struct file_list *list) {
    int count = 0;
    for (size_t i = 0; i < list->count; i++)
        count += !list->files[i].done;
    return count;
}

/* Newest first, so that a node with no index yet soon has the runs that matter most. */
static int take_files(struct history *history, struct file_list *list, size_t most_runs) {
    for (size_t i = 0, runs = 0; i < list->count && runs < most_runs; i++) {
        struct listed_file *file = &list->files[i];
        if (file->done)
            continue;
        runs += file->count;
        file->done = true;
        int result = runfile_read(history->home.runs.fd, file->name.text, rows_put, &history->database);
        if (result < 0 && result != -EBADMSG)
            return result;
        history->damaged_count += result < 0;
        file->count = result < 0 ? 0 : file->count;
    }
    return 0;
}

static int remember_files(struct history *history, const struct file_list *list) {
    AUTO_FINALIZE sqlite3_stmt *insert = NULL;
    int result = database_run(&history->database, "DELETE FROM indexed_files");
    if (result == 0)
        result = database_prepare(&history->database, "REPLACE INTO indexed_files VALUES (?1)", &insert);
    for (size_t i = 0; i < list->count && result == 0; i++) {
        sqlite3_bind_text(insert, 1, list->files[i].name.text, -1, SQLITE_STATIC);
        result = list->files[i].done ? statement_step_once(insert) : 0;
    }
    return result;
}

static void remove_files(struct history *history, const struct file_list *list) {
    for (const struct listed_file *file = list->files; file < list->files + list->count; file++) {
        if (file->done && file->count == 0)
            runfile_set_aside(history->home.runs.fd, file->name.text);
        else if (file->done)
            unlinkat(history->home.runs.fd, file->name.text, 0);
    }
}

static int fold_batch(struct history *history, struct file_list *list) {
    int result = 0;
    if (history->home.shared) {
        int64_t generation = home_generation(&history->home);
        if ((result = index_is_current(history, generation)) == 0)
            result = index_reset(history, generation);
    }
    if (result >= 0)
        result = list_files(history, list);
    if (result >= 0)
        result = take_files(history, list, RUNFILE_FULL_RUNS);
    if (result >= 0 && history->home.shared)
        result = remember_files(history, list);
    if (result >= 0)
        result = reindex_step(&history->database);
    return result < 0 ? result : rows_trim(&history->database, history->home.max_runs);
}

static int has_work(struct history *history) {
    CLEANUP(file_list_release) struct file_list list = {0};
    int current = history->home.shared ? index_is_current(history, home_generation(&history->home)) : 1;
    if (current <= 0)
        return current < 0 ? current : 1;
    int result = list_files(history, &list);
    return result < 0 ? result : count_waiting(&list) > 0 || reindex_steps_left(&history->database) > 0;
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
    if (!history->home.shared)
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
    if (result == 0 && (result = list_files(history, &list)) == 0)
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

int store_convert_database(struct history *history) {
    CLEANUP(database_close) struct database old = {0};
    if (!history->home.shared || access(history->home.database, F_OK) < 0)
        return 0;
    int result = database_open_immutable(&old, history->home.database);
    if (result == 0)
        result = database_each(&old, "SELECT data FROM runs ORDER BY start", NULL, add_to_file, history);
    if (result == 0 && (result = commit_file(history)) == 0)
        renameat(history->home.fd, HOME_DATABASE, history->home.fd, HOME_DATABASE ".old");
    return result;
}

void store_tidy(struct history *history) {
    CLEANUP(file_list_release) struct file_list list = {0};
    if (history->home.shared) {
        run_folder_compact(&history->home.runs, history->home.max_runs);
        return;
    }
    bool is_stale = history->database.handle && reindex_steps_left(&history->database) > 0;
    if (!is_stale && (run_folder_list(&history->home.runs, &list) < 0 || list.count < BACKLOG_FILES))
        return;
    if (!history->database.handle && store_connect(history, true) < 0) {
        database_close(&history->database);
        return;
    }
    sqlite3_busy_timeout(history->database.handle, 0);
    store_fold(history);
    sqlite3_busy_timeout(history->database.handle, history->timeout_ms);
}
