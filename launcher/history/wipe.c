/* Forgets every ended run by deleting files, which leaves no page behind and needs no free space. */
#include "history/checkpoint.h"
#include "history/history.h"
#include "history/remnants.h"
#include "history/store.h"
#include "os/array.h"
#include "os/format.h"
#include "text/hash.h"
#include <errno.h>
#include <string.h>
#include <sys/file.h>

struct running_jobs {
    uint64_t *id_hashes;
    size_t count;
};

static int note_running(const struct packed *packed, void *context) {
    struct running_jobs *jobs = context;
    struct unpacked unpacked;
    if (record_peek(packed, &unpacked) < 0 || unpacked.record.run.status != HR_RUNNING)
        return 0;
    if (!ARRAY_GROW(jobs->id_hashes, jobs->count))
        return -ENOMEM;
    jobs->id_hashes[jobs->count++] = hash_text(unpacked.record.run.job.id);
    return 0;
}

static int has_ended(const struct record *record, void *context) {
    const struct running_jobs *jobs = context;
    for (size_t i = 0; i < jobs->count; i++)
        if (jobs->id_hashes[i] == hash_text(record->run.job.id))
            return 0;
    return 1;
}

/* On a full disk, a lost run cannot be moved, and its checkpoint still says that it is running. */
static int wipe_checkpoints(const struct home *home) {
    struct running_jobs jobs = {0};
    int result = checkpoint_each(home, NULL, note_running, &jobs);
    if (result == 0)
        result = checkpoint_purge(home, has_ended, &jobs);
    free(jobs.id_hashes);
    if (result == 0)
        result = remnants_remove(home->fd, HOME_RUNNING, "*" RUNFILE_DAMAGED);
    return result < 0 ? result : remnants_remove(home->fd, HOME_RUNNING, DRAFT_PREFIX "*");
}

/* A disk with no room for the lock has none for a merge either. */
static int wipe_run_files(const struct home *home) {
    int locked = home->runs.fd < 0 ? -ENOSPC : run_folder_await_lock(&home->runs);
    if (locked < 0 && locked != -ENOSPC && locked != -EDQUOT)
        return locked;
    int result = remnants_remove(home->fd, "runs", "*");
    if (locked == 0)
        run_folder_unlock(&home->runs);
    return result;
}

/* The lock keeps a new database from being made while the files of the old one are there. */
static int wipe_database(const struct home *home) {
    char path[PATH_MAX], pattern[NAME_MAX + 2];
    if (home->shared && home_index_path(home, path)) {
        TEXT_SET(pattern, "%s*", strrchr(path, '/') + 1);
        remnants_remove_beside(path, pattern);
    }
    if (!home->shared)
        flock(home->fd, LOCK_EX);
    int result = remnants_remove(home->fd, ".", HOME_DATABASE "*");
    flock(home->fd, LOCK_UN);
    return result;
}

int history_wipe(struct history *history, struct error *error) {
    const struct home *home = &history->home;
    database_close(&history->database);
    places_release(&history->places);
    if (home->fd < 0)
        return 0;
    int result = wipe_checkpoints(home);
    if (result == 0)
        result = wipe_run_files(home);
    if (result == 0)
        result = wipe_database(home);
    if (home->shared)
        home_renew_mark(home);
    return result < 0 ? store_fail(history, result, error) : 0;
}
