/* Shortens a curve for storage. */
#pragma once

#include <headroom/run.h>

/* A curve that is short enough is copied as it is. A longer one keeps its peak, its steps, its CPU time and
 * its end, and is densest at the start, where jobs are recognised. Returns the number of samples written. */
size_t thin_curve(const struct hr_sample *curve, size_t count, struct hr_sample *thinned, size_t most);
