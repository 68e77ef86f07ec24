/* What a replay adds up to, for a site admin: memory saved, warnings right and wrong, and how early. */
#pragma once

#include "replay/engine.h"
#include <stdio.h>

struct warning_tally {
    size_t limited, passed;     /* jobs with a ceiling, and those that reached it */
    size_t right, early, wrong; /* early is by half-way to the end */
    size_t open;                /* warned, but ended in a way that neither bears it out nor refutes it */
    double lead_sec;            /* summed over the right */
};

/* Of the forecasts made before the start of completed jobs. */
struct accuracy_tally {
    size_t judged, covered, within_quarter;
};

struct tally {
    size_t jobs, with_curves, recognised, holds;
    /* In byte-seconds, over the jobs with curves; `reserved` and `granted_of_reserved` need a limit too. */
    double used, granted, reserved, granted_of_reserved;
    struct warning_tally memory, time;
    struct accuracy_tally peak, runtime;
};

void tally_add(struct tally *tally, const struct replayed *job);
void tally_print(FILE *stream, const struct tally *tally);
