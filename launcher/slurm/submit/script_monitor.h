/* The process that measures and records a submitted job, beside its guard. It writes nothing to the job's
 * files. */
#pragma once

#include "job/monitor.h"
#include "slurm/submit/retry.h"
#include "slurm/submit/start.h"

/* What the guard sends, once. The monitor sends an empty struct retry_cause when it is ready, and may send
 * others before or after this. */
struct script_ending {
    struct outcome outcome;
    struct error requeue; /* empty unless the job was requeued */
};

struct watched_script {
    pid_t pid;
    char **argv; /* the script and its arguments */
    const struct start_plan *plan;
};

/* `reserve_bytes` of the job's memory are not its own. */
_Noreturn void script_monitor_run(int channel, const struct watched_script *script, const struct retry *retry,
                                  uint64_t reserve_bytes);
