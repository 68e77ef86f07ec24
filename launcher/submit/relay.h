/* Passes Slurm's signals on to a script that leads a process group of its own, as it would without the guard.
 * Slurm sends a signal to the guard alone, to the guard's group, or to every process of the job. Two idle
 * children tell those apart, since only one of them is in the guard's group. */
#pragma once

#include "job/watchdog.h"

struct relay {
    int signal_fd;
    struct watchdog inside, outside;
};

/* Call this with signals blocked. The children are left out of the probe's processes. */
void relay_start(struct relay *relay, struct probe *probe);
void relay_stop(struct relay *relay);

/* Takes the pending signals. `script` is 0 once it has ended. Returns whether Slurm asked the job to end. */
bool relay_pass_on(const struct relay *relay, pid_t script);
