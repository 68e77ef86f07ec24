/* What a forecast says of a job before it runs. `predict` and the first line of `run` both come from here. */
#pragma once

#include "text/units.h"
#include <headroom/requests.h>

/* A policy may end a job early once it is this likely to pass its time ceiling. */
#define OVERRUN_CERTAIN_CHANCE 0.95

enum assessment_kind { ASSESSMENT_UNKNOWN, ASSESSMENT_FITS, ASSESSMENT_WASTEFUL, ASSESSMENT_DOOMED };

struct assessment {
    enum assessment_kind kind;
    char expectation[160]; /* "12 similar runs: expect 5.1-5.6 GiB and 48-71 min"; empty when unknown */
    char judgement[256];   /* why it is likely to die or to waste, with both numbers; else empty */
};

/* A job is doomed if it is likely to pass a limit, and wasteful if it requests far more than it needs. */
struct assessment assessment_of(const struct hr_forecast *forecast, const struct hr_limits *limits);

/* The terms on which a scheduler takes a job's request: the user's own figure, in whole MiB or whole minutes.
 */
struct hr_terms assessment_terms(const struct hr_job *job, enum hr_resource resource, bool can_retry);

/* To follow "N similar runs": how many are other users', or nothing. */
struct phrase assessment_sources(const struct hr_forecast *forecast);

/* ", plus 165 MiB for file cache", or nothing for a job that reuses none. */
struct phrase assessment_cache(const struct hr_forecast *forecast);
