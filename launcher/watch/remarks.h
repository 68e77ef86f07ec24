/* The words in which a running job's decisions and its end are told. */
#pragma once

#include "history/record.h"
#include "watch/terms.h"

struct line {
    char text[400];
};

/* `now_sec` is the job's run time so far. */
struct line remark_on_change(const struct hr_change *change, const struct terms *terms, double now_sec);

/* "peak 5.4 GiB (+2.1 GiB cache), 3.8 cores" */
struct line remark_on_usage(const struct record *record);
