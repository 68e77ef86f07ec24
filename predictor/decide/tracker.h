/* One job as it is followed: what is known of it, and what has been decided for it. */
#pragma once

#include "decide/grant.h"
#include "decide/warning.h"
#include <headroom/requests.h>

#define TRACKER_MAX_OUTLOOKS 12

struct hr_tracker {
    struct job_state state;
    struct grant_state grants;
    struct warning_state warnings[HR_RESOURCE_COUNT];
    struct hr_outlook outlooks[TRACKER_MAX_OUTLOOKS];
    size_t outlook_count;
    char strings[]; /* the job's */
};

/* The request to paste for a use, with its margin. */
double hr_advice_amount(double use, enum hr_resource resource);

/* What it takes to hold a job that uses this much, with the scheduler's own processes or its prolog. */
double hr_with_overhead(double use, enum hr_resource resource);

/* Adds room for the file cache that the job reuses, and rounds up to the scheduler's step. */
double hr_request_of(double amount, const struct job_state *state, enum hr_resource resource,
                     const struct hr_terms *terms);
