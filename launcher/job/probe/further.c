/* The probes of the resources beyond memory, time and CPUs. Each adds what it finds to the reading. */
#include "job/probe/probe.h"

#include "os/cleanup.h"
#include <math.h>

static void add_use(struct reading *reading, struct use use) {
    if (reading->use_count < COUNT_OF(reading->uses))
        reading->uses[reading->use_count++] = use;
}

/* Threads count too, as they do against pids.max. */
static void read_processes(struct probe *probe) {
    if (probe->walked.threads > 0)
        add_use(&probe->reading, (struct use){HR_PROCESSES, .value = (double)probe->walked.threads});
}

/* The fullest device can take as much more as the device with the least room. */
static void add_gpu_period(const struct gpus *gpus, const struct gpu_period *period,
                           struct reading *reading) {
    double capacity = fmax(period->fullest_bytes + period->room_bytes, 0);
    for (uint32_t i = 0; i < gpus->count || i == 0; i++) {
        if (gpus->has_memory)
            add_use(reading, (struct use){HR_GPU_MEMORY, i, period->bytes[i], capacity});
        if (!gpus->lacks_busy)
            add_use(reading, (struct use){HR_GPU, i, period->busy_sec[i] / period->span_sec});
    }
    if (!gpus->lacks_busy)
        add_use(reading, (struct use){HR_GPU_TIME, 0, gpus->busy_sec});
}

static void read_gpus(struct probe *probe) {
    struct gpu_period period;
    if (gpus_read(&probe->gpus, &period)) {
        CLEANUP(pid_list_free) struct pid_list pids = {0};
        probe_list(probe, &pids);
        gpus_look(&probe->gpus, &pids, &probe->tree.excluded);
    }
    if (period.span_sec > 0)
        add_gpu_period(&probe->gpus, &period, &probe->reading);
}

void probe_sample_further(struct probe *probe) {
    probe->reading.use_count = 0;
    read_processes(probe);
    read_gpus(probe);
}
