/* The table of resources: what jobs use, and what can be limited.
 *
 * To add one, add a row at the end and have a probe call hr_tracker_observe_use. It is then kept as a series,
 * forecast, warned of and advised on. The first three have fields of their own in the structures, and the
 * rest are called further resources. The accessors in predictor.h treat them all alike. */
#ifndef HEADROOM_RESOURCES_H
#define HEADROOM_RESOURCES_H

#include <headroom/version.h>
#include <stdbool.h>

HR_BEGIN_DECLS

/* The constant, then the fields of struct hr_resource_row. */
#define HR_RESOURCES(ROW)                                                               \
    ROW(HR_MEMORY, "memory", "memory", HR_UNIT_BYTES, true, HR_COMBINE_MAX)             \
    ROW(HR_TIME, "time", "time", HR_UNIT_SECONDS, true, HR_COMBINE_MAX)                 \
    ROW(HR_CPU, "cpu", "CPUs", HR_UNIT_CORES, false, HR_COMBINE_SUM)                    \
    ROW(HR_PROCESSES, "processes", "processes", HR_UNIT_COUNT, false, HR_COMBINE_MAX)   \
    ROW(HR_GPU_MEMORY, "gpu_memory", "GPU memory", HR_UNIT_BYTES, true, HR_COMBINE_MAX) \
    ROW(HR_GPU, "gpu", "GPU use", HR_UNIT_CORES, false, HR_COMBINE_MAX)                 \
    ROW(HR_GPU_TIME, "gpu_time", "GPU time", HR_UNIT_SECONDS, false, HR_COMBINE_SUM)

#define HR_ROW_CONSTANT(constant, ...) constant,
enum hr_resource { HR_RESOURCES(HR_ROW_CONSTANT) HR_RESOURCE_COUNT };

#define HR_FIRST_FURTHER 3
#define HR_MAX_FURTHER (HR_RESOURCE_COUNT - HR_FIRST_FURTHER)

/* The last two are for attributes only. A date is in seconds since the epoch. */
enum hr_unit { HR_UNIT_BYTES, HR_UNIT_SECONDS, HR_UNIT_CORES, HR_UNIT_COUNT, HR_UNIT_DATE, HR_UNIT_TEXT };

/* How the nodes of one job add up. Where each node has its own limit, the fullest is what counts. */
enum hr_combine { HR_COMBINE_MAX, HR_COMBINE_SUM };

struct hr_resource_row {
    const char *name; /* in traces and records */
    const char *noun; /* in messages */
    enum hr_unit unit;
    bool ceiling_ends_job; /* else the job is only slowed, or refused more */
    enum hr_combine combine;
};

/* NULL past the end of the table. */
const struct hr_resource_row *hr_resource_describe(enum hr_resource resource);

/* Finds a resource by its name; false if there is none. */
bool hr_resource_parse(const char *name, enum hr_resource *resource);

HR_END_DECLS

#endif
