/* A run's GPUs, summed up over their series. */
#include "history/record.h"
#include <math.h>

static double count_series(const struct hr_run *run, enum hr_resource resource) {
    double count = 0;
    for (size_t i = 0; i < run->series_count; i++)
        count += run->series[i].resource == resource;
    return count;
}

double gpu_count(const struct record *record) {
    const struct hr_run *run = &record->run;
    double given = hr_job_number(&run->job, HR_ATTR_GPUS),
           seen = fmax(count_series(run, HR_GPU), count_series(run, HR_GPU_MEMORY));
    return given > 0 ? given
                     : fmax(hr_limits_request(&record->limits, HR_GPU), seen) * fmax(run->node_count, 1);
}

double gpu_busy_sec(const struct record *record) {
    return count_series(&record->run, HR_GPU_TIME) > 0 ? hr_run_use(&record->run, HR_GPU_TIME) : NAN;
}

struct phrase gpu_use_format(const struct record *record) {
    struct phrase text = {""};
    double count = gpu_count(record), bytes = hr_run_use(&record->run, HR_GPU_MEMORY);
    double share = gpu_busy_sec(record) / (count * record->run.runtime_sec);
    if (isfinite(share) || bytes > 0)
        TEXT_ADD(text.text, "%.0f GPU%s", count, count > 1 ? "s" : "");
    if (isfinite(share))
        TEXT_ADD(text.text, " %.0f%% busy", 100 * fmin(share, 1));
    if (bytes > 0)
        TEXT_ADD(text.text, " with a peak of %s%s", size_format(bytes).text,
                 count > 1 ? " on the fullest" : "");
    return text;
}
