/* What setting requests in place of their owners', or raising limits while jobs ran, saved and cost. */
#pragma once

#include "history/record.h"

struct saving {
    double runs;          /* that it touched */
    double byte_sec, sec; /* of memory set aside and of time asked for; negative where it took more */
    double kept_runs, kept_core_sec; /* which completed, and would have met their owner's limit */
    double lost_runs, lost_core_sec; /* which met a limit all the same, or a lowered one */
    double booked_runs, topped_up_runs, held_core_sec; /* of those that the site booked */
};

void saving_add_resized(struct saving *saving, const struct record *record);
void saving_add_rescued(struct saving *saving, const struct record *record);
