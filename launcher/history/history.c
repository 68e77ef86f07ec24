#include "history/history.h"
#include "history/checkpoint.h"
#include "history/sieve.h"
#include "history/store.h"
#include "os/clock.h"
#include "os/random.h"
#include <errno.h>
#include <malloc.h>

/* A job that ends sooner never read the history, so now and then it folds the run files as it ends. */
#define SHORT_JOB_SEC 1.0
#define TIDY_ONE_IN 128

/* The last connection to close locks the database while it syncs the disk. Only the history thread waits for
 * that. */
#define VISIT_TIMEOUT_MS 2000
#define COMMAND_TIMEOUT_MS 3000
#define CREATE_TIMEOUT_SEC 5

void history_close(struct history *history) {
    if (!history)
        return;
    bool had_database = history->database.handle != NULL;
    runfile_release(&history->added);
    merger_release(&history->parts);
    repeats_release(&history->known);
    database_close(&history->database);
    places_release(&history->places);
    home_close(&history->home);
    free(history);
    if (had_database)
        malloc_trim(0); /* a supervisor would otherwise keep SQLite's cache for days */
}

static int connect_for_command(struct history *history, bool create) {
    history->places.is_thorough = true;
    int result = store_connect(history, create);
    for (double deadline = clock_monotonic_sec() + CREATE_TIMEOUT_SEC;
         result == -EBUSY && clock_monotonic_sec() < deadline;) {
        clock_sleep(0.02);
        result = store_connect(history, create);
    }
    if (result == 0)
        sqlite3_busy_timeout(history->database.handle, COMMAND_TIMEOUT_MS);
    return result < 0 ? result : database_run(&history->database, "PRAGMA cache_size = -16384");
}

static int load_home(struct history *history) {
    int result = connect_for_command(history, history->home.runs.fd >= 0);
    if (result < 0 && result != -EBUSY)
        result = connect_for_command(history, false);
    if (result < 0)
        return result;
    if (history->home.shared && history->home.runs.fd >= 0 &&
        (result = store_convert_database(history)) == -EPROTO)
        return result;
    if ((result = store_fold_all(history)) == -EUCLEAN)
        return result;
    store_tidy_all(history);
    return store_begin_overlay(history);
}

/* The database lasts for one command, so it gets only the index that orders the runs, and that afterwards. */
static int load_site_with(struct history *history, const struct sieve *sieve) {
    static const char begin[] = "PRAGMA cache_size = -49152; PRAGMA journal_mode = OFF; BEGIN; DROP TABLE "
                                "runs; CREATE TABLE runs " RUN_COLUMNS;
    int result = connect_for_command(history, false);
    if (result == 0)
        result = database_run(&history->database, begin);
    if (result == 0)
        result = database_finish(&history->database,
                                 sieve ? site_sift(history->site, sieve, rows_put, &history->database)
                                       : site_each(history->site, rows_put, &history->database));
    if (result == 0)
        result = database_run(&history->database,
                              "PRAGMA cache_size = -16384; CREATE INDEX by_start ON runs (start)");
    return result < 0 ? result : store_begin_overlay(history);
}

static int load_site(struct history *history) {
    return load_site_with(history, NULL);
}

static int load_for_writing(struct history *history) {
    checkpoint_each(&history->home, NULL, NULL, NULL); /* for the lost ones, which it moves */
    int result = connect_for_command(history, true);
    if (result == 0)
        result = history->database.write_error;
    if (result == 0)
        result = store_convert_database(history);
    return result < 0 ? result : store_fold_all(history);
}

/* Until there is a database, a job is spared the megabyte of SQLite's code. */
static int load_for_job(struct history *history) {
    history->timeout_ms = VISIT_TIMEOUT_MS;
    return history->home.shared || access(history->home.database, F_OK) == 0 ? store_connect(history, false)
                                                                             : 0;
}

/* `site` and `load` may be NULL. */
static int open_history(struct history **opened, const char *site, bool create, int (*load)(struct history *),
                        struct error *error) {
    struct history *history = malloc(sizeof *history);
    if (!history)
        return error_errno(error, -ENOMEM, "cannot open the history");
    *history = (struct history){.home = {.fd = -1, .runs.fd = -1}, .site = site};
    snprintf(history->home.path, sizeof history->home.path, "%s", site ? site : "");
    int result = site ? 0 : home_open(&history->home, create, error);
    history->added.folder = history->home.runs;
    history->places.folder = &history->home.runs;
    if (result == 0 && load && (result = load(history)) < 0)
        result = store_fail(history, result, error);
    if (result < 0)
        history_close(history);
    else
        *opened = history;
    return result < 0 ? result : 0;
}

int history_open(struct history **history, struct error *error) {
    return open_history(history, NULL, false, load_for_job, error);
}

int history_open_whole(struct history **history, const char *site, struct error *error) {
    return open_history(history, site, false, site ? load_site : load_home, error);
}

int history_open_site_part(struct history **history, const char *site, const struct history_filter *filter,
                           record_visitor *visit, void *context, struct error *error) {
    struct history *opened = NULL;
    int result = open_history(&opened, site, false, NULL, error);
    if (!opened)
        return result;
    *history = opened;
    result = load_site_with(opened, &(struct sieve){filter, visit, context});
    return result < 0 ? store_fail(opened, result, error) : 0;
}

int history_open_writable(struct history **history, struct error *error) {
    return open_history(history, NULL, true, load_for_writing, error);
}

static int prefix_error(struct error *error, int code, const char *outcome) {
    struct error cause = *error;
    return error_set(error, code, "%s: %s", outcome, cause.text);
}

int history_publish(const struct record *record, struct error *error) {
    CLEANUP(history_release) struct history *history = NULL;
    bool running = record->run.status == HR_RUNNING;
    const char *lost = running ? "other jobs will not see this run" : "this run is not recorded";
    int result = open_history(&history, NULL, true, NULL, error);
    if (!history)
        return prefix_error(error, result, lost);
    bool is_checkpoint = running || record->part.count > 0;
    result = is_checkpoint ? checkpoint_write(&history->home, record, clock_epoch_sec())
                           : run_folder_put(&history->home.runs, NULL, record, clock_epoch_sec());
    if (result < 0)
        return error_errno(error, result, "%s: cannot write to the history in %s", lost, history->home.path);
    if (is_checkpoint)
        return 0;
    checkpoint_remove(&history->home, record);
    if (!history->home.shared && (result = database_check(history->home.database)) < 0)
        return prefix_error(error, store_fail(history, result, error), "this run is kept for later");
    if (record->run.runtime_sec < SHORT_JOB_SEC && random_number() % TIDY_ONE_IN == 0)
        store_tidy(history);
    return 0;
}

int history_gather(const char *id, struct packed *merged, struct error *error) {
    CLEANUP(home_close) struct home home;
    int result = home_open(&home, true, error);
    if (result >= 0 && (result = checkpoint_gather(&home, id, merged)) < 0)
        return error_errno(error, result, "cannot read the other nodes' parts in %s", home.path);
    return result;
}
