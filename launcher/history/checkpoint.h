/* Running jobs. Each has one file in the history's `running` folder, which only its supervisor replaces.
 *
 * A job on several nodes has one file for each, its part, which stays there when that node has ended. Once
 * all have, they are stored as one ordinary run and removed. So nothing else ever sees a part. */
#pragma once

#include "history/home.h"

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
