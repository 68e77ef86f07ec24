/* One job as it is followed: what is known of it, and what has been decided for it. */
#pragma once

#include "decide/grant.h"
#include "decide/warning.h"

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
