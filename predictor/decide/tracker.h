/* One job as it is followed: what is known of it, and what has been decided for it. */
#pragma once

#include "forecast/forecast.h"
#include <headroom/requests.h>

/* grant.c */

struct memory_state {
    double changed_sec;
    /* What the matches say of the next stretch, and the job's `forecast_count` when they said it. */
    double reaction_sec, rise_bytes, level_bytes;
    uint64_t foreseen_count;
};

struct grant_state {
    struct hr_grant grant;
    struct memory_state memory;
    double throttled_sec;
};

/* Before anything has been decided. A further resource keeps this grant. */
struct grant_state hr_grants_initial(const struct hr_limits *limits);

/* Adds any changes to the decision. */
void hr_grants_decide(struct grant_state *grants, const struct job_state *state,
                      const struct hr_forecast *forecast, struct hr_pressure pressure,
                      struct hr_decision *decision);

/* warning.c */

struct warning_state {
    bool active;
    unsigned count;
    double since_sec, at_sec, enough; /* when it was given, and what it said */
};

/* Adds a warning or a withdrawal to the decision, if one is due. */
void hr_warn(struct warning_state *warning, const struct job_state *state, const struct hr_forecast *forecast,
             enum hr_resource resource, struct hr_decision *decision);

/* Owners often ask for less because they know that a job is smaller, so a forecast alone does not show a job
 * to be doomed. Runs must have passed the limit too, and under another tag they must have been killed. */
struct doom_evidence {
    size_t runs;
    size_t own_runs;     /* of those, the ones under the job's very name, or measured */
    bool has_strong_run; /* one was measured, or was killed near this limit */
};

/* There is none where accounting shows that the site does not enforce time limits. */
struct doom_evidence hr_doom_evidence(const struct job_state *state, enum hr_resource resource, double limit);

/* tracker.c */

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
