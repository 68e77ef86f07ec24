/* A site's history: run folders that hooks write and everyone reads. A job's name picks its folder, so a user
 * finds the runs of one name among many thousands without an index. */
#pragma once

#include "history/run_folder.h"
#include "text/message.h"

/* For the hooks: adds an ended run or part. The command line, arguments, folder, unlisted attributes,
 * neighbours and events' reasons are left out. It opens no database and no user's file. */
int history_publish_site(const char *folder, const struct record *record, struct error *error);

int site_each(const char *folder, packed_visitor *visit, void *context);

/* Whether some folder is at its limit, and so may have dropped runs. */
bool site_is_full(const char *folder);

/* For `top`: keeps a checkpoint of a running job on one node, without the same things, or removes it once the
 * record has another status. */
int site_watch(const char *folder, const struct record *record);
int site_each_watched(const char *folder, packed_visitor *visit, void *context);

/* Visits a few dozen recent runs with the job's name or label. */
int site_candidates(const char *folder, const struct hr_job *job, packed_visitor *visit, void *context);
