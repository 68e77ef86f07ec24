/* A run's need, CPU time and reading over time. Samples, series and outlooks stay bounded as they arrive,
 * because those that say least are merged. Peaks and jumps are kept. */
#pragma once

#include <headroom/run.h>

struct recording {
    struct hr_sample samples[HR_MAX_SAMPLES];
    size_t count;
};

/* Returns whether earlier samples were merged to make room. */
bool hr_recording_add(struct recording *recording, const struct hr_sample *sample);

/* Starts as {0}, and owns its points. */
struct series_set {
    struct hr_series *all;
    size_t count;
};

/* Returns 0, -ENOMEM, or -ENOSPC past HR_MAX_SERIES. */
int hr_series_add(struct series_set *set, enum hr_resource resource, uint32_t device, struct hr_point point);
void hr_series_clear(struct series_set *set);

/* Keeps `most` of them, evenly spread. Returns how many are left. */
size_t hr_outlooks_thin(struct hr_outlook *outlooks, size_t count, size_t most);

struct curve_point {
    float t_sec;
    float need_bytes; /* the highest since the point before */
    float high_bytes; /* the highest since the start */
    float cpu_sec;    /* since the start */
    float read_bytes;
};

/* A recording in the form that answers questions quickly. Past its end, it stays as it ended. */
struct curve {
    struct curve_point *points;
    size_t count;
    bool has_cpu;
};

/* The curve must have room for the sample. */
void hr_curve_append(struct curve *curve, const struct hr_sample *sample);

/* The rest need a curve that has a point. */
struct curve_point hr_curve_at(const struct curve *curve, double t_sec);
double hr_curve_highest(const struct curve *curve, double from_sec, double to_sec);

/* The most that the highest need so far rose within any `reaction_sec` of a stretch. */
double hr_curve_sharpest_rise(const struct curve *curve, double from_sec, double to_sec, double reaction_sec);

/* When the need first passed a level, or the reading an amount; negative if never. */
double hr_curve_time_of_need(const struct curve *curve, double bytes);
double hr_curve_time_of_read(const struct curve *curve, double bytes);

/* Steady growth, as in a leak. All zero if there is none. */
struct trend {
    double per_sec;
    double span_sec; /* for how long, discounted if the growth was uneven */
};

struct trend hr_trend_of(const struct curve *curve);

/* The share of its highest need that a run added in its second half. One sample shows nothing but growth. */
double hr_curve_late_growth(const struct curve *curve);
