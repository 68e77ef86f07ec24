/* Keeps a run's samples, series and outlooks bounded as they arrive, by merging those that say least. */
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
