/* How long a pool waits for jobs that make no progress. */
#pragma once

/* After this, paused and waiting jobs may use whatever memory is really free. */
#define STALL_SHORT_SEC 2.0
/* After this they go on even if they do not fit, and an idle job's forecast counts for nothing. */
#define STALL_LONG_SEC 10.0

/* What a job that mostly waits counts for. */
#define WAITING_CORES 0.15
#define WAITING_JOB_CPUS 0.125
