/* Whether a job's need has been growing steadily, as in a leak. */
#pragma once

#include "curve.h"

/* All zero unless the growth is steady. */
struct trend {
    double bytes_per_sec;
    double span_sec; /* for how long, discounted if the growth was uneven or is slowing */
};

struct trend hr_trend_of(const struct curve *curve);
