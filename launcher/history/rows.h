/* The tables of the database. A row is a packed run, beside the few columns by which runs are looked up. */
#pragma once

#include "history/database.h"

int rows_create_tables(struct database *database);

/* A packed_visitor with the database as its context. Returns 1 if the run was stored, and 0 if it, or a later
 * revision of it, was there. */
int rows_put(const struct packed *packed, void *context);

/* From here on, rows_put stores runs for this connection alone. The view `known` has both kinds. */
int rows_begin_overlay(struct database *database);

/* Ends that, and leaves the overlay's runs in the temporary table `added`. */
int rows_end_overlay(struct database *database);

/* Evicts the runs beyond `most_runs`, from the overlay if there is one. Returns how many. */
int rows_trim(struct database *database, size_t most_runs);

/* Binds ?1 to ?7: a job's user, name, label and node, and its keys for command, input size and request. */
void statement_bind_job(sqlite3_stmt *statement, const struct hr_job *job);
