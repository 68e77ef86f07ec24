/* A site's history: shelves that root writes and everyone reads. A job's name picks its shelf, so a user
 * finds the runs of one name among many thousands without an index. */
#pragma once

#include "history/run_folder.h"

int site_each(const char *folder, packed_visitor *visit, void *context);

/* Visits a few dozen recent runs with the job's name or label. */
int site_candidates(const char *folder, const struct hr_job *job, record_visitor *visit, void *context);
