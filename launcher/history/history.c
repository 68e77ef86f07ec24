/* Opens a history, and adds runs to it. */
#include "history/history.h"

#include "history/store.h"
#include "os/clock.h"
#include "os/format.h"
#include "os/random.h"
#include <errno.h>
#include <malloc.h>
#include <sys/param.h>

/* A job that ends sooner never read the history, so now and then it merges the run files as it ends. */
#define SHORT_JOB_SEC 1.0
#define TIDY_ONE_IN 128

/* A job moves this many files' runs out of an earlier release's database each time that it reads the history.
 */
#define JOB_MIGRATED_FILES 4
#define JOB_PATIENCE_SEC 0.5
#define COMMAND_PATIENCE_SEC 10

/* An import evicts after this many runs, which bounds its memory and the disk that it takes. */
#define MOST_ADDED_RUNS 1000000

void history_close(struct history *history) {
    if (!history)
        return;
    bool had_index = history->index.database.handle != NULL;
    adder_release(&history->adder);
    merger_release(&history->parts);
    index_close(&history->index);
    home_close(&history->home);
    free(history);
    if (had_index)
        malloc_trim(0); /* a supervisor would otherwise keep SQLite's cache for days */
}

static int explain_migration(const struct home *home, int code, struct error *error) {
    if (code == -EPROTO)
        return error_set(error, code, "the history in %s is from a newer headroom: upgrade this one",
                         home->path);
    if (code == -EUCLEAN)
        return error_set(error, code,
                         "the history in %s is damaged: move its %s to another folder to go on without it",
                         home->path, HOME_OLD_DATABASE);
    return error_errno(error, code, "cannot move the runs out of %s/%s", home->path, HOME_OLD_DATABASE);
}

int store_fail(struct history *history, int code, struct error *error) {
    if (code == -EBUSY)
        return error_set(error, code, "the history in %s is locked by another program", history->home.path);
    if (code != -EUCLEAN)
        return error_errno(error, code, "cannot use the history in %s", history->home.path);
    index_delete(&history->index);
    return error_set(error, code, "the index of the history was damaged, and will be made again");
}

static int open_and_update(struct index *index, const char *path) {
    int result = index_open(index, path);
    return result < 0 ? result : index_update(index);
}

/* A command can do without an index that is locked, or that the disk has no room for: it makes a temporary
 * one.
 */
static int renew_index(struct history *history) {
    char path[PATH_MAX];
    struct index *index = &history->index;
    int result = index->database.handle ? index_update(index) : -ENOENT;
    if (result == -ENOENT && home_index_path(&history->home, path))
        result = open_and_update(index, path);
    if (result == -EUCLEAN && *index->path && home_index_path(&history->home, path)) {
        index_delete(index);
        result = open_and_update(index, path);
    }
    return result < 0 ? open_and_update(index, "") : 0;
}

/* Returns 1 if it has changed the folder. */
static int rewrite_flagged(struct history *history) {
    CLEANUP(file_list_release) struct file_list list = {0};
    int result = run_folder_list(&history->home.runs, &list);
    if (result < 0 || (result = index_compare(&history->index, &list)) < 0)
        return result;
    history->newer_count = list.newer_count;
    if (!run_folder_rewrite_flagged(&history->home.runs, &list, SIZE_MAX, &history->damaged_count))
        return 0;
    migration_blank_old_database(&history->home);
    return 1;
}

/* Brings the index up to date. Then merges, rewrites and evicts until there is no more to do. */
static int store_settle(struct history *history) {
    struct home *home = &history->home;
    int result = renew_index(history);
    if (result == 0)
        result = rewrite_flagged(history);
    while (result >= 0 && run_folder_compact(&home->runs, home->max_runs, &history->evicted_count))
        result = 1;
    migration_blank_damaged(home);
    return result > 0 ? renew_index(history) : result;
}

static int migrate(struct history *history, size_t most_files, double patience_sec) {
    struct home *home = &history->home;
    if (migration_is_due(home) && (history->migration_error = home_open_runs(home)) == 0)
        history->migration_error = migration_run(home, most_files, patience_sec);
    return history->migration_error;
}

static int new_history(struct history **opened, const char *site, bool create, struct error *error) {
    struct history *history = *opened = malloc(sizeof *history);
    if (!history)
        return error_errno(error, -ENOMEM, "cannot open the history");
    *history = (struct history){.home = {.fd = -1, .runs.fd = -1}, {&history->home.runs}, site};
    TEXT_SET(history->home.path, "%s", site ? site : "");
    return site ? 0 : home_open(&history->home, create, error);
}

/* Gives the caller the history if it could be opened, and else closes it. */
static int hand_over(struct history **opened, struct history *history, int result) {
    if (result < 0)
        history_close(history);
    else
        *opened = history;
    return MIN(result, 0);
}

/* In a shared folder the runs can only be moved all at once, which is left to commands. */
int history_open(struct history **opened, struct error *error) {
    struct history *history;
    int result = new_history(&history, NULL, false, error);
    int outcome =
        result < 0 || history->home.shared ? 0 : migrate(history, JOB_MIGRATED_FILES, JOB_PATIENCE_SEC);
    if (outcome == -EUCLEAN || outcome == -EPROTO)
        result = explain_migration(&history->home, outcome, error);
    return hand_over(opened, history, result);
}

/* Runs only ever move from the checkpoints and the old database into run files. So an update comes last, and
 * then none is missed. */
static int load_home(struct history *history, struct error *error) {
    struct index *index = &history->index;
    migrate(history, SIZE_MAX, COMMAND_PATIENCE_SEC);
    checkpoint_store_lost(&history->home);
    int result = store_settle(history);
    if (result < 0 || (result = index_begin_holding(index)) < 0)
        return store_fail(history, result, error);
    if (history->migration_error < 0 &&
        (result = migration_each_left(&history->home, INT64_MAX, index_hold, index)) < 0)
        return explain_migration(&history->home, result, error);
    result = index_end_holding(index, checkpoint_each(&history->home, NULL, index_hold, index));
    if (result < 0)
        return store_fail(history, result, error);
    index_update(index);
    return 0;
}

int store_open_site(struct history **opened, const char *site, struct error *error) {
    struct history *history;
    int result = new_history(&history, site, false, error);
    if (result == 0 && ((result = index_open(&history->index, "")) < 0 ||
                        (result = index_begin_holding(&history->index)) < 0))
        store_fail(history, result, error);
    return hand_over(opened, history, result);
}

int history_open_whole(struct history **opened, const char *site, struct error *error) {
    struct history *history = NULL;
    int result = site ? store_open_site(&history, site, error) : new_history(&history, NULL, false, error);
    if (result == 0 && !site)
        result = load_home(history, error);
    else if (result == 0 &&
             (result = index_end_holding(&history->index, site_each(site, index_hold, &history->index))) < 0)
        store_fail(history, result, error);
    return hand_over(opened, history, result);
}

int history_open_writable(struct history **opened, struct error *error) {
    struct history *history;
    int result = new_history(&history, NULL, true, error);
    if (result == 0 && (result = migrate(history, SIZE_MAX, COMMAND_PATIENCE_SEC)) < 0)
        explain_migration(&history->home, result, error);
    if (result == 0) {
        checkpoint_store_lost(&history->home);
        history->adder.file.folder = history->home.runs;
    }
    return hand_over(opened, history, result);
}

/* The parts of an incomplete run wait for the others, as if their nodes had written them. */
static int write_part(const struct record *part, void *home) {
    return checkpoint_write(home, part, clock_epoch_sec());
}

static int add_merged(const struct record *record, void *context) {
    struct history *history = context;
    int result = 0;
    if (parts_are_whole(&record->run))
        return adder_add_record(&history->adder, record);
    for (size_t i = 0; i < history->parts.run_count && result == 0; i++)
        result = packed_visit(&history->parts.run[i].packed, true, write_part, &history->home);
    return result;
}

/* Evicting first spares the index the runs that would go at once. */
static int store_added(struct history *history) {
    history->parts = (struct merger){add_merged, history, true, history->parts.parts, history->parts.count};
    int result = merger_flush(&history->parts);
    if (result == 0)
        result = adder_commit(&history->adder, clock_epoch_sec());
    adder_release(&history->adder);
    while (result == 0 &&
           run_folder_compact(&history->home.runs, history->home.max_runs, &history->evicted_count))
        ;
    return result;
}

/* A running run is a checkpoint like any other, and counts as lost if nobody keeps it up. */
static int add_unfinished(struct history *history, const struct record *record) {
    int result = adder_has_id(&history->adder, record->run.job.id);
    if (result != 0 || checkpoint_exists(&history->home, record))
        return MIN(result, 0);
    result = record->part.count > 0 ? merger_add_record(record, &history->parts)
                                    : checkpoint_write(&history->home, record, 0);
    return result < 0 ? result : 1;
}

int history_add(struct history *history, const struct record *record, struct error *error) {
    struct run_adder *adder = &history->adder;
    int result = adder->added_count >= MOST_ADDED_RUNS    ? store_added(history)
                 : adder->file.count == RUNFILE_FULL_RUNS ? adder_commit(adder, clock_epoch_sec())
                                                          : 0;
    if (result == 0)
        result = record->run.status == HR_RUNNING || record->part.count > 0 ? add_unfinished(history, record)
                                                                            : adder_add_record(adder, record);
    return result < 0 ? store_fail(history, result, error) : result;
}

int history_flush(struct history *history, struct error *error) {
    int result = store_added(history);
    if (result < 0)
        return store_fail(history, result, error);
    store_settle(history); /* the runs are stored, whether or not they can be indexed now */
    result = history->evicted_count;
    history->evicted_count = 0;
    return result;
}

int history_publish(const struct record *record, struct error *error) {
    CLEANUP(home_close) struct home home;
    struct error cause;
    bool is_running = record->run.status == HR_RUNNING, is_checkpoint = is_running || record->part.count > 0;
    const char *lost = is_running ? "other jobs will not see this run" : "this run is not recorded";
    int result = home_open(&home, true, &cause);
    if (result < 0)
        return error_set(error, result, "%s: %s", lost, cause.text);
    result = is_checkpoint ? checkpoint_write(&home, record, clock_epoch_sec())
                           : run_folder_put(&home.runs, NULL, record, clock_epoch_sec());
    if (result < 0)
        return error_errno(error, result, "%s: cannot write to the history in %s", lost, home.path);
    if (is_checkpoint)
        return 0;
    checkpoint_remove(&home, record);
    if (record->run.runtime_sec < SHORT_JOB_SEC && random_number() % TIDY_ONE_IN == 0)
        run_folder_compact(&home.runs, home.max_runs, NULL);
    return 0;
}

int history_gather(const char *id, struct packed *merged, struct error *error) {
    CLEANUP(home_close) struct home home;
    int result = home_open(&home, true, error);
    if (result >= 0 && (result = checkpoint_gather(&home, id, merged)) < 0)
        return error_errno(error, result, "cannot read the other nodes' parts in %s", home.path);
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
    return history->site ? site_is_full(history->site)
                         : run_folder_count_runs(&history->home.runs) >= history->home.max_runs;
}
