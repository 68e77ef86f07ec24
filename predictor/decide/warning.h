/* When a risk is worth a warning: once, again only if it gets much worse, and withdrawn if it passes. */
#pragma once

#include "forecast/forecast.h"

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
