/* The folder that holds a user's history: where it is, its running jobs, and what an earlier release left in
 * it. */
#pragma once

#include "history/run_folder.h"
#include "text/message.h"
#include <limits.h>

/* home.c */

#define HOME_RUNS "runs"
#define HOME_OLD_DATABASE "history.db"
#define HOME_RUNNING "running"
#define HOME_DEFAULT_MAX_RUNS 250000

struct home {
    char path[PATH_MAX];
    int fd;                 /* -1 if there is no such folder yet */
    struct run_folder runs; /* the ended runs */
    bool shared;            /* other nodes use it too, so the index must lie elsewhere */
    size_t max_runs;
};

int home_open(struct home *home, bool create, struct error *error);
void home_close(struct home *home);

/* Makes the folder of the ended runs, if home_open found none. */
int home_open_runs(struct home *home);

/* Where this node keeps its index of the runs. False if there is no safe place, or no history yet. */
bool home_index_path(const struct home *home, char path[PATH_MAX]);

/* checkpoint.c */

int checkpoint_write(const struct home *home, const struct record *record, double published_sec);
bool checkpoint_exists(const struct home *home, const struct record *record);
void checkpoint_remove(const struct home *home, const struct record *record);

/* Visits every checkpoint or, given a job, a few dozen, most of them with its name. One whose supervisor is
 * gone is visited as a lost run, and moved to the ended runs. So is a run whose missing parts are long
 * overdue. */
int checkpoint_each(const struct home *home, const struct hr_job *job, packed_visitor *visit, void *context);

/* The same for a folder that the caller only reads, where nothing is moved. */
int checkpoint_each_in(int folder_fd, packed_visitor *visit, void *context);

/* Only moves the lost and the overdue runs. */
void checkpoint_store_lost(const struct home *home);

enum parts_state {
    PARTS_GONE,    /* another node has stored the run */
    PARTS_RUNNING, /* some node has not ended */
    PARTS_MISSING, /* some node has written nothing, or is lost */
    PARTS_STORED,  /* by this call, which is true of one call at most */
};

/* Stores a run if all its parts have ended. Returns their state, and for the last two sets `merged`. */
int checkpoint_gather(const struct home *home, const char *id, struct packed *merged);

/* Removes the files of the runs for which `is_dropped` returns 1. */
int checkpoint_purge(const struct home *home, record_visitor *is_dropped, void *context);

/* migration.c */

bool migration_is_due(const struct home *home);

/* Moves the newest runs into run files, `most_files` of them at most, and deletes the database once it is
 * empty. It needs a few MiB of free space, and a kill at any moment loses no run. In a shared folder it
 * copies all the runs, and so needs room for them. */
int migration_run(const struct home *home, size_t most_files, double patience_sec);

/* For a database that cannot be changed: visits its newest runs, oldest first. */
int migration_each_left(const struct home *home, int64_t most_runs, packed_visitor *visit, void *context);

/* Overwrites the scripts in damaged run files, and keeps the rest of them for salvage. */
void migration_blank_damaged(const struct home *home);

/* The same for the files of a database that was moved aside. Those in a shared folder were converted by an
 * earlier release, so they are deleted. */
void migration_blank_old_database(const struct home *home);
