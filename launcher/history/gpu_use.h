/* A run's GPUs, summed up over their series. */
#pragma once

#include "history/record.h"
#include "text/units.h"

/* Those that the job was given, or else those that it was seen on. */
double gpu_count(const struct record *record);

/* The seconds that they were at work, added up; NAN if that is not known. */
double gpu_busy_sec(const struct record *record);

/* "2 GPUs 85% busy with a peak of 11 GiB on the fullest"; empty if nothing is known of their use. */
struct phrase gpu_use_format(const struct record *record);
