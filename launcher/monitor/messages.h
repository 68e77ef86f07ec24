/* The words in which a running job's decisions and its end are told. */
#pragma once

#include "history/record.h"
#include "monitor/sampler.h"

struct line {
    char text[800];
};

struct line message_for_change(const struct hr_change *change, const struct sampler *sampler);

/* "peak 5.4 GiB (+2.1 GiB cache), 3.8 cores" */
struct line message_for_usage(const struct record *record);
