/* When a risk is worth a warning: once, again only if it gets much worse, and withdrawn if it passes. */
#pragma once

#include "forecast/state.h"

struct warning_state {
    bool active;
    unsigned count;
    double since_sec, at_sec, enough; /* when it was given, and what it said */
};

/* Adds a warning or a withdrawal to the decision, if one is due. */
void hr_warn(struct warning_state *warning, const struct job_state *state, const struct hr_forecast *forecast,
             enum hr_resource resource, struct hr_decision *decision);
