/* A live run does not learn from earlier runs of its name that were another job, such as those of a script
 * that has since been rewritten. This applies the same review to the jobs of a trace. */
#pragma once

#include "history/workload.h"

/* An index of a workload's runs by their user and kind, for free(). NULL if memory runs out. */
struct lineage *lineage_create(const struct workload *workload);

/* Where the review leaves out some earlier runs of the workload's run at `order`, sets `*own` to a new
 * predictor that knows only the others. Otherwise it leaves `*own` alone. Returns 0 or -ENOMEM. */
int lineage_review(const struct lineage *lineage, size_t order, struct hr_predictor **own);
