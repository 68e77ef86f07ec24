/* Storing and evicting the runs in the database. */
#pragma once

#include "history/places.h"

/* A packed_visitor with the database as its context. Returns 1 if the run was stored, and 0 if it, or a later
 * revision of it, was there. */
int rows_put(const struct packed *packed, void *context);
int rows_put_record(const struct record *record, double published_sec, struct database *database);

/* Adds to an index where a run is in this file. */
int rows_put_place(const struct packed *packed, const char *file, struct database *index);

/* Lends the run that a value of the column `data` stands for. -ENOENT if it has been forgotten or evicted. */
int rows_packed(struct database *database, sqlite3_value *data, struct packed *packed);

/* Visits the run in the first column of each row, going on after -EBADMSG. */
int rows_each(struct database *database, sqlite3_stmt *rows, packed_visitor *visit, void *context);

/* From here on, rows_put stores runs in the overlay: a temporary table that only this connection sees. The
 * view `all_runs` has the runs of both tables. */
int rows_begin_overlay(struct database *database);

/* Ends that, and leaves the overlay's runs in the temporary table `added`. */
int rows_end_overlay(struct database *database);

/* Visits the run with this id, if there is one. Only with an overlay. */
int rows_find(struct database *database, const char *id, packed_visitor *visit, void *context);

/* Without those of the overlay; 0 if they cannot be counted. */
int64_t rows_count(struct database *database);

/* Evicts the runs beyond `most_runs`, from the overlay if there is one. Returns how many. */
int rows_trim(struct database *database, size_t most_runs);

/* Binds ?1 to ?7: a job's user, name, label and node, and the three keys that it is looked up by. */
void statement_bind_job(sqlite3_stmt *statement, const struct hr_job *job, bool is_index);

/* The key of the job's runs whose input is in its class of sizes, or `step` classes up. A class spans a
 * factor of four. */
void statement_bind_size(sqlite3_stmt *statement, int position, const struct hr_job *job, int step);
