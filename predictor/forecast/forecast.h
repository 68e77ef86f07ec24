/* From matches to ranges and risks. */
#pragma once

#include "forecast/state.h"

/* Finds the job's neighbours afresh. */
void hr_forecast_search(struct job_state *state);

/* Brings the matches and the cached forecast up to date, if the job or the history has moved on. */
void hr_forecast_refresh(struct job_state *state);
