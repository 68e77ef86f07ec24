/* Finds the repeats among the rows of a database that has its overlay. */
#pragma once

#include "history/repeats.h"
#include "history/rows.h"

/* Adds and resolves the rows that start within two times, and some thousands on either side. `name` is the
 * pattern that the reader wants, or NULL. */
int repeat_rows_read(struct database *database, double first_sec, double last_sec, const char *name,
                     struct repeats *repeats);

/* Fills the temporary table `repeats` with their ids, and with the id of the run that each is `kept` for.
 * Runs that a repeat completes go into the overlay. */
int repeat_rows_mark(struct database *database, const struct repeats *repeats);
