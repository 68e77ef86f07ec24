/* Brings the columns by which runs are looked up into line with today's names. A stored run is never
 * rewritten, and an earlier version may go on adding rows to the same database. */
#pragma once

#include "history/database.h"

/* How many calls of reindex_step it would take to finish. */
int reindex_steps_left(struct database *database);

/* Does a bounded number of rows, within the caller's transaction: those added since the last time, and then
 * older ones, from the newest down. */
int reindex_step(struct database *database);
