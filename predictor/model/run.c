#include "model/numbers.h"
#include <headroom/run.h>
#include <strings.h>

static const char *const names[] = {
    [HR_COMPLETED] = "completed", [HR_FAILED] = "failed",   [HR_OOM] = "oom",   [HR_TIMEOUT] = "timeout",
    [HR_CANCELLED] = "cancelled", [HR_RUNNING] = "running", [HR_LOST] = "lost",
};

const char *hr_status_name(enum hr_status status) {
    return names[status];
}

bool hr_status_parse(const char *word, enum hr_status *status) {
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        if (strcasecmp(word, names[i]) == 0) {
            *status = (enum hr_status)i;
            return true;
        }
    }
    return false;
}

double hr_series_peak(const struct hr_series *series) {
    double peak = 0;
    for (size_t i = 0; i < series->count; i++)
        peak = greater(series->points[i].value, peak);
    return peak;
}

double hr_run_use(const struct hr_run *run, enum hr_resource resource) {
    const double in_fields[HR_FIRST_FURTHER] = {
        [HR_MEMORY] = run->peak_bytes,
        [HR_TIME] = run->runtime_sec,
        [HR_CPU] = run->runtime_sec > 0 ? run->cpu_sec / run->runtime_sec : 0,
    };
    if (resource < HR_FIRST_FURTHER)
        return in_fields[resource];
    double peak = 0;
    for (size_t i = 0; i < run->series_count; i++)
        if (run->series[i].resource == resource)
            peak = greater(hr_series_peak(&run->series[i]), peak);
    return peak;
}

unsigned hr_version(void) {
    return HR_VERSION;
}
