/* Moves the runs out of the SQLite database in which releases 0.1 and 0.2 kept a local history, and takes the
 * text of scripts out of the files that those releases left aside.
 *
 * Functions return -EUCLEAN for a damaged database and -EPROTO for one of a newer format. */
#pragma once

#include "history/home.h"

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
