/* Rewrites the rows that an earlier version stored in a local database, with today's names and masking. That
 * version may go on adding rows. An index needs none of this, since each version makes its own. */
#pragma once

#include "history/database.h"

/* This table exists from when a row is rewritten until whoever rebuilds the database drops it. */
#define REINDEX_REWRITTEN "rewritten"
bool reindex_has_rewritten(struct database *database);

/* How many calls of reindex_step it would take to finish. */
int reindex_steps_left(struct database *database);

/* Does a bounded number of rows, within the caller's transaction: those added since the last time, and then
 * older ones, from the newest down. */
int reindex_step(struct database *database);
