/* From matches to ranges and risks. */
#pragma once

#include "forecast/state.h"

/* Finds the job's neighbours afresh. */
void hr_forecast_search(struct job_state *state);

/* Brings the matches and the cached forecast up to date, if the job or the history has moved on. */
void hr_forecast_refresh(struct job_state *state);

/* As hr_tracker_quantile, for a forecast that is up to date. */
double hr_forecast_quantile(const struct job_state *state, enum hr_resource resource, double chance);

/* The p90 for a job that is like the runs of its kind; 0 if there are none. */
double hr_forecast_enough(const struct job_state *state, enum hr_resource resource);
