/* What a record means to a reader, where its status and figures alone would mislead. */
#pragma once

#include "history/record.h"

/* Whether the pool ended the run to make room for others. Its status is `oom`, but it met no limit. */
bool outcome_is_eviction(const struct record *record);

/* The status, or "evicted". */
const char *outcome_name(const struct record *record);

/* The memory that was asked for, or 0. */
double outcome_requested_bytes(const struct record *record);
