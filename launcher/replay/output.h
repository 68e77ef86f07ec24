/* What a replay prints: each job's forecasts or requests, or the totals for a site admin. */
#pragma once

#include "replay/engine.h"
#include <stdio.h>

/* Each writes one line of JSON. */
int replay_write_forecasts(FILE *stream, const struct replayed *job);
int replay_write_requests(FILE *stream, const struct replayed *job);

struct warning_totals {
    size_t limited, passed;     /* jobs with a ceiling, and those that reached it */
    size_t right, early, wrong; /* early is by half-way to the end */
    size_t open;                /* warned, but ended for another reason first */
    double lead_sec;            /* summed over the right */
};

/* Of the forecasts made before the start of completed jobs. */
struct accuracy_totals {
    size_t judged, covered, within_quarter;
};

/* Of all completed jobs that had a forecast, with or without similar runs. */
struct calibration_totals {
    size_t judged, within[REPLAY_CHANCE_COUNT];
};

/* Of the completed jobs that fitted their owners' requests, but for `raised` and `spared`. */
struct request_totals {
    size_t jobs, lowered, retried;
    size_t raised, spared;   /* of all jobs; the spared had met their owner's limit */
    double owners, reserved; /* byte-seconds held, or seconds asked for */
    double work_core_sec, lost_core_sec;
};

struct replay_totals {
    size_t jobs, with_curves, recognised, holds;
    /* In byte-seconds, over the jobs with curves; `reserved` and `granted_of_reserved` need a limit too. */
    double used, granted, reserved, granted_of_reserved;
    struct request_totals requests[HR_SIZED_RESOURCES];
    struct warning_totals warnings[HR_RESOURCE_COUNT];
    struct accuracy_totals accuracy[HR_RESOURCE_COUNT];
    struct calibration_totals calibration[HR_SIZED_RESOURCES];
};

void totals_add(struct replay_totals *totals, const struct replayed *job);
void totals_print(FILE *stream, const struct replay_totals *totals);
