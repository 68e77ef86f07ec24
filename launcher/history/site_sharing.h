/* What a site lets users learn from each other: the figures of recent runs, for anyone to read. They have no
 * user, name, id or request, only a short hash of the job's kind and request, and the week. */
#pragma once

#include "history/site_folder.h"

/* Makes them anew from the users' folders, or without `is_shared` removes them. */
int site_sharing_renew(struct site *site, bool is_shared);

/* Visits those with the job's hash, as runs of its name and request whose user is HR_OTHER_USER. */
int site_shared_runs(struct site *site, const struct hr_job *job, packed_visitor *visit, void *context);
