#include "history/checkpoint.h"
#include "history/site.h"
#include "history/store.h"
#include "os/clock.h"
#include "os/random.h"
#include <errno.h>
#include <malloc.h>

/* A job that ends sooner has made no visit, so now and then it tidies up in its place. */
#define SHORT_JOB_SEC 1.0
#define TIDY_ONE_IN 128

/* The last connection to close locks the database while it syncs the disk. A job does not wait for a visit.
 */
#define VISIT_PATIENCE_MS 2000
#define CREATE_PATIENCE_SEC 5

static int connect_index(struct history *history) {
    char path[PATH_MAX];
    if (!home_index_path(&history->home, path))
        return database_open(&history->database, NULL, 0);
    if (database_check(path) < 0)
        unlink(path);
    int result = database_create(path);
    if (result == 0)
        result = database_open(&history->database, path, history->patience_ms);
    if (result == 0 && sqlite3_db_readonly(history->database.handle, "main") == 0)
        return database_run(&history->database, "PRAGMA synchronous = OFF"); /* it can be made again */
    if (result == -EUCLEAN)
        unlink(path);
    database_close(&history->database);
    return database_open(&history->database, NULL, 0);
}

/* Opens the database again. With `create`, makes it first if there is none. */
static int store_connect(struct history *history, bool create) {
    const char *path = history->home.database;
    database_close(&history->database);
    if (history->home.shared)
        return connect_index(history);
    int result = create ? database_create(path) : 0;
    return result < 0 ? result
                      : database_open(&history->database, access(path, F_OK) == 0 ? path : NULL,
                                      history->patience_ms);
}

int store_fail(struct history *history, int code, struct error *error) {
    char path[PATH_MAX];
    if (code != -EUCLEAN || !history->home.shared || !home_index_path(&history->home, path))
        return database_explain(error, code, history->home.path);
    unlink(path);
    return error_set(error, code, "this node's index of the history was damaged, and will be made again");
}

static int open_home(struct history **history, bool create, struct error *error) {
    *history = calloc(1, sizeof **history);
    if (*history)
        return home_open(&(*history)->home, create, error);
    error_errno(error, -ENOMEM, "cannot open the history");
    return -ENOMEM;
}

void history_close(struct history *history) {
    if (!history)
        return;
    bool had_database = history->database.handle != NULL;
    runfile_release(&history->added);
    database_close(&history->database);
    home_close(&history->home);
    free(history);
    if (had_database)
        malloc_trim(0); /* a supervisor would otherwise keep SQLite's cache for days */
}

static int hand_over(struct history **opened, int result, struct history **history, struct error *error) {
    if (result < 0)
        return store_fail(*opened, result, error);
    *history = *opened;
    *opened = NULL;
    return 0;
}

int history_open(struct history **history, struct error *error) {
    CLEANUP(history_release) struct history *opened = NULL;
    int result = open_home(&opened, false, error);
    if (result < 0)
        return result;
    opened->patience_ms = VISIT_PATIENCE_MS;
    /* Until there is a database, a job is spared the megabyte of SQLite's code. */
    if (opened->home.shared || access(opened->home.database, F_OK) == 0)
        result = store_connect(opened, false);
    return hand_over(&opened, result, history, error);
}

static int connect_patiently(struct history *history, bool create) {
    int result = store_connect(history, create);
    for (double deadline = clock_monotonic_sec() + CREATE_PATIENCE_SEC;
         result == -EBUSY && clock_monotonic_sec() < deadline;) {
        clock_sleep(0.02);
        result = store_connect(history, create);
    }
    if (result == 0)
        database_take_time(&history->database);
    return result;
}

static int ignore_run(const struct packed *packed, void *context) {
    (void)packed, (void)context;
    return 0;
}

static int load_home(struct history *history) {
    int result = connect_patiently(history, history->home.runs.fd >= 0);
    if (result < 0 && result != -EBUSY)
        result = connect_patiently(history, false);
    if (result < 0)
        return result;
    if (history->home.shared && history->home.runs.fd >= 0 &&
        (result = store_adopt_database(history)) == -EPROTO)
        return result;
    if ((result = store_fold_all(history)) == -EUCLEAN)
        return result;
    if (history->home.shared)
        run_folder_compact(&history->home.runs, history->home.max_runs);
    history->is_whole = true;
    result = rows_begin_overlay(&history->database);
    if (result == 0)
        result = checkpoint_each(&history->home, NULL, rows_put, &history->database);
    return result < 0 ? result : store_overlay_files(history);
}

static int load_site(struct history *history, const char *site) {
    history->home = (struct home){.fd = -1, .runs.fd = -1};
    snprintf(history->home.path, sizeof history->home.path, "%s", site);
    int result = connect_patiently(history, false);
    if (result == 0)
        result = database_run(&history->database, "BEGIN");
    if (result == 0)
        result = store_finish(history, site_each(site, rows_put, &history->database));
    return result < 0 ? result : rows_begin_overlay(&history->database);
}

int history_open_whole(struct history **history, const char *site, struct error *error) {
    CLEANUP(history_release) struct history *opened = NULL;
    if (site) {
        if (!(opened = calloc(1, sizeof *opened)))
            return error_errno(error, -ENOMEM, "cannot open the history");
        return hand_over(&opened, load_site(opened, site), history, error);
    }
    int result = open_home(&opened, false, error);
    return result < 0 ? result : hand_over(&opened, load_home(opened), history, error);
}

int history_open_writable(struct history **history, struct error *error) {
    CLEANUP(history_release) struct history *opened = NULL;
    int result = open_home(&opened, true, error);
    if (result < 0)
        return result;
    checkpoint_each(&opened->home, NULL, ignore_run, NULL); /* for the lost ones, which it moves */
    result = connect_patiently(opened, true);
    if (result == 0)
        result = opened->database.write_error;
    if (result == 0)
        result = store_adopt_database(opened);
    if (result == 0)
        result = store_fold_all(opened);
    return hand_over(&opened, result, history, error);
}

void store_tidy(struct history *history) {
    CLEANUP(run_folder_list_release) struct run_folder_list list = {0};
    if (history->home.shared) {
        run_folder_compact(&history->home.runs, history->home.max_runs);
        return;
    }
    if (run_folder_list(&history->home.runs, &list) < 0 || list.count < STORE_BACKLOG_FILES)
        return;
    if (!history->database.handle && store_connect(history, true) < 0) {
        database_close(&history->database);
        return;
    }
    sqlite3_busy_timeout(history->database.handle, 0);
    store_fold(history);
    sqlite3_busy_timeout(history->database.handle, history->patience_ms);
}

static int store_ended(struct history *history, const struct record *record) {
    int result = run_folder_put(&history->home.runs, record, clock_epoch_sec());
    if (result == 0)
        checkpoint_remove(&history->home, &record->run.job);
    return result;
}

static int conclude(struct error *error, int code, const char *outcome) {
    struct error cause = *error;
    return error_set(error, code, "%s: %s", outcome, cause.text);
}

int history_publish(const struct record *record, struct error *error) {
    CLEANUP(history_release) struct history *history = NULL;
    bool running = record->run.status == HR_RUNNING;
    const char *lost = running ? "other jobs will not see this run" : "this run is not recorded";
    int result = open_home(&history, true, error);
    if (result < 0)
        return conclude(error, result, lost);
    result =
        running ? checkpoint_write(&history->home, record, clock_epoch_sec()) : store_ended(history, record);
    if (result < 0)
        return error_errno(error, result, "%s: cannot write to the history in %s", lost, history->home.path);
    if (running)
        return 0;
    if (!history->home.shared && (result = database_check(history->home.database)) < 0)
        return conclude(error, store_fail(history, result, error), "this run is kept for later");
    if (record->run.runtime_sec < SHORT_JOB_SEC && random_number() % TIDY_ONE_IN == 0)
        store_tidy(history);
    return 0;
}
