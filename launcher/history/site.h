/* A site's history: run folders that hooks write and everyone reads. A job's name picks its folder, so a user
 * finds the runs of one name among many thousands without an index. */
#pragma once

#include "history/run_folder.h"
#include "text/message.h"

/* For the hooks: adds an ended run or part. The command line, arguments, folder, unlisted attributes,
 * neighbours and events' reasons are left out. It opens no database and no user's file. */
int history_publish_site(const char *folder, const struct record *record, struct error *error);

int site_each(const char *folder, packed_visitor *visit, void *context);

/* Visits a few dozen recent runs with the job's name or label. */
int site_candidates(const char *folder, const struct hr_job *job, packed_visitor *visit, void *context);
