#include "history/store.h"
#include "os/clock.h"
#include <errno.h>

/* A listing can miss runs that a merge is moving, so a shared folder is read until it holds still. */
#define MAX_PASSES 8

int store_finish(struct history *history, int result) {
    if (result >= 0) {
        int committed = database_run(&history->database, "COMMIT");
        result = committed < 0 ? committed : result;
    }
    if (result < 0)
        database_run(&history->database, "ROLLBACK");
    return result;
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
static int list_files(struct history *history, struct run_folder_list *list) {
    AUTO_FINALIZE sqlite3_stmt *names = NULL;
    int result = run_folder_list(&history->home.runs, list);
    history->newer_count = list->newer_count;
    if (result < 0 || !history->home.shared)
        return result;
    result = database_prepare(&history->database, "SELECT name FROM indexed_files", &names);
    while (result >= 0 && (result = statement_step(names)) > 0) {
        const char *name = (const char *)sqlite3_column_text(names, 0);
        struct run_folder_file *file = name ? run_folder_list_find(list, name) : NULL;
        if (file)
            file->done = true;
    }
    return result;
}

static int count_waiting(const struct run_folder_list *list) {
    int count = 0;
    for (size_t i = 0; i < list->count; i++)
        count += !list->files[i].done;
    return count;
}

static int take_file(struct history *history, struct run_folder_file *file, bool *damaged) {
    int result = runfile_read(history->home.runs.fd, file->name.text, rows_put, &history->database);
    *damaged = result == -EBADMSG;
    history->damaged_count += *damaged;
    file->done = true;
    return *damaged || result == -ENOENT ? 0 : result;
}

/* Newest first, so that a node with no index yet soon knows what matters most. */
static int take_files(struct history *history, struct run_folder_list *list, size_t most_runs) {
    int result = 0;
    for (size_t i = 0, runs = 0; i < list->count && runs < most_runs && result == 0; i++) {
        struct run_folder_file *file = &list->files[i];
        bool damaged;
        if (file->done)
            continue;
        runs += file->count;
        result = take_file(history, file, &damaged);
        if (damaged)
            file->count = 0;
    }
    return result;
}

static int remember_files(struct history *history, const struct run_folder_list *list) {
    AUTO_FINALIZE sqlite3_stmt *insert = NULL;
    int result = database_run(&history->database, "DELETE FROM indexed_files");
    if (result == 0)
        result = database_prepare(&history->database, "REPLACE INTO indexed_files VALUES (?1)", &insert);
    for (size_t i = 0; i < list->count && result == 0; i++) {
        sqlite3_bind_text(insert, 1, list->files[i].name.text, -1, SQLITE_STATIC);
        result = list->files[i].done ? statement_step(insert) : 0;
        sqlite3_reset(insert);
    }
    return result;
}

static void remove_files(struct history *history, const struct run_folder_list *list) {
    for (const struct run_folder_file *file = list->files; file < list->files + list->count; file++) {
        if (file->done && file->count == 0)
            runfile_set_aside(history->home.runs.fd, file->name.text);
        else if (file->done)
            unlinkat(history->home.runs.fd, file->name.text, 0);
    }
}

static int fold_batch(struct history *history, struct run_folder_list *list) {
    int result = 0;
    if (history->home.shared) {
        int64_t generation = home_generation(&history->home);
        if ((result = index_is_current(history, generation)) == 0)
            result = index_reset(history, generation);
    }
    if (result >= 0)
        result = list_files(history, list);
    if (result >= 0)
        result = take_files(history, list, STORE_BATCH_RUNS);
    if (result >= 0 && history->home.shared)
        result = remember_files(history, list);
    return result < 0 ? result : rows_trim(&history->database, history->home.max_runs);
}

static int has_work(struct history *history) {
    CLEANUP(run_folder_list_release) struct run_folder_list list = {0};
    int current = history->home.shared ? index_is_current(history, home_generation(&history->home)) : 1;
    if (current <= 0)
        return current < 0 ? current : 1;
    int result = list_files(history, &list);
    return result < 0 ? result : count_waiting(&list) > 0;
}

int store_fold(struct history *history) {
    CLEANUP(run_folder_list_release) struct run_folder_list list = {0};
    int result = has_work(history);
    if (result <= 0)
        return result;
    if (history->database.is_stand_in && !history->home.shared)
        return -EROFS;
    if ((result = database_run(&history->database, "BEGIN IMMEDIATE")) < 0)
        return result;
    if ((result = store_finish(history, fold_batch(history, &list))) < 0)
        return result;
    if (!history->home.shared)
        remove_files(history, &list);
    return count_waiting(&list);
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

int store_overlay_files(struct history *history) {
    CLEANUP(run_folder_list_release) struct run_folder_list list = {0};
    int result = list_files(history, &list);
    return result < 0 ? result : take_files(history, &list, SIZE_MAX);
}

static int publish_rows(struct history *history, sqlite3_stmt *rows) {
    CLEANUP(runfile_release) struct runfile file = {0};
    struct runfile_name name;
    int more = 1, result = draft_begin(&file.draft, history->home.runs.fd, history->home.runs.file_mode);
    while (result == 0 && file.count < STORE_BATCH_RUNS && (more = statement_step(rows)) > 0) {
        struct packed packed = statement_packed(rows, 0);
        result = packed_is_intact(&packed) ? runfile_add(&file, &packed) : 0;
    }
    if (result == 0 && file.count > 0 && (result = draft_sync(&file.draft)) == 0)
        result = run_folder_commit(&file, clock_epoch_sec(), &name);
    return result < 0 ? result : more;
}

int store_adopt_database(struct history *history) {
    CLEANUP(database_close) struct database old = {0};
    AUTO_FINALIZE sqlite3_stmt *rows = NULL;
    const char *path = history->home.database;
    if (!history->home.shared || access(path, F_OK) < 0)
        return 0;
    int result = database_open_immutable(&old, path);
    if (result == 0)
        result = database_prepare(&old, "SELECT data FROM runs ORDER BY start", &rows);
    while (result >= 0 && (result = publish_rows(history, rows)) > 0)
        ;
    if (result == 0)
        renameat(history->home.fd, HOME_DATABASE, history->home.fd, HOME_DATABASE ".old");
    return result;
}
