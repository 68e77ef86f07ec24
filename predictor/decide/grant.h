/* What a job is entitled to: memory ahead of its need, time before it runs out, and CPUs while they help. */
#pragma once

#include "forecast/forecast.h"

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
