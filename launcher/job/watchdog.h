/* A small process beside the supervisor, for what the supervisor cannot do for itself:
 *  - if the supervisor is killed, it frees the job from every hold, throttle and pause;
 *  - if the supervisor alone is stopped, it ends any hold within seconds;
 *  - it shares the job's process group, so it can tell a signal to the group from one to the supervisor
 * alone;
 *  - while the supervisor is stopped along with the job, it wakes the supervisor if the job goes on. */
#pragma once

#include "job/probe/probe.h"

struct watchdog {
    pid_t pid; /* 0 until started */
    int channel;
};

/* Call this once the probe has its controls, and with signals blocked. It does nothing if already started. */
int watchdog_start(struct watchdog *watchdog, struct probe *probe);
void watchdog_dismiss(struct watchdog *watchdog);

bool watchdog_also_got(const struct watchdog *watchdog, int signal);

/* Call with the job's pid before stopping, and with 0 afterwards. */
void watchdog_note_stopped(const struct watchdog *watchdog, pid_t job);

/* Call with each process that is about to be paused by signal, and with 0 once they run again. */
void watchdog_note_paused(const struct watchdog *watchdog, pid_t pid);
