/* Which runs a command wants. */
#pragma once

#include "history/record.h"

/* Whatever is 0 or NULL selects every run. */
struct history_filter {
    const char *id;
    const char *name, *user, *account, *qos; /* as they are, or as shell patterns */
    const char *job_id;                      /* the scheduler's */
    const char *status;
    double since_sec, before_sec; /* of the start */
    unsigned newest;
    bool with_events;
};

bool history_filter_accepts(const struct history_filter *filter, const struct record *record);
