/* Finds the runs in a site's history that one job can learn from. */
#pragma once

#include "history/pack.h"

/* Visits a few dozen recent runs of the job's user, of the kind of its name or its label, oldest first. If
 * there are fewer than `enough`, it goes on to what the site shares of other users' runs. */
int site_candidates(const char *folder, const struct hr_job *job, size_t enough, packed_visitor *visit,
                    void *context);
