/* Round values, and the scale of a chart with its ticks at them. */
#pragma once

#include "text/units.h"

#define AXIS_MAX_TICKS 8

struct axis {
    enum hr_unit unit;
    bool is_logarithmic;
    double low, high;
    double ticks[AXIS_MAX_TICKS];
    size_t count;
};

/* The least round size that is at least `bytes`. Its half and its quarters are round too. */
double size_round_up(double bytes);

/* From 0 to a round value at or above `high`. */
struct axis axis_from_zero(enum hr_unit unit, double high);

/* Both ends are above 0. It is logarithmic where they are far apart, and else starts at 0. */
struct axis axis_over(enum hr_unit unit, double low, double high);

/* Ticks at midnights, a whole number of days or weeks from that at `origin_sec`. */
struct axis axis_of_dates(double low_sec, double high_sec, double origin_sec);

/* Where a value lies, from 0 to 1 within the axis. */
double axis_share(const struct axis *axis, double value);
struct phrase axis_label(const struct axis *axis, double value);
