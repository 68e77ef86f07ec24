/* The probes of the resources beyond memory, time and CPUs. Each adds what it finds to the reading. */
#include "probe/probe.h"

#include "os/cleanup.h"

static void add_use(struct reading *reading, struct use use) {
    if (reading->use_count < COUNT_OF(reading->uses))
        reading->uses[reading->use_count++] = use;
}

/* Threads count too, as they do against pids.max. */
static void read_processes(struct probe *probe) {
    if (probe->walked.threads > 0)
        add_use(&probe->reading, (struct use){HR_PROCESSES, .value = (double)probe->walked.threads});
}

void probe_sample_further(struct probe *probe) {
    probe->reading.use_count = 0;
    read_processes(probe);
}
