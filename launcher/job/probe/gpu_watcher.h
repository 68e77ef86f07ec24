/* The process that asks the GPU drivers. A thread that hung in a driver would keep the supervisor from
 * exiting.
 *
 * Its stdout is a socket, on which it is sent the job's pids, and on which it sends a report after each scan.
 */
#pragma once

#include "job/probe/gpu_scan.h"

/* The argument with which headroom runs as the watcher. */
#define GPU_WATCHER_STAGE "--watch-gpus"
#define GPU_WATCHER_MAX_PIDS 16384

struct gpu_report {
    double span_sec; /* since the report before */
    struct gpu_scan scan;
};

_Noreturn void gpu_watcher_main(void);
