/* A small process beside the supervisor, for what the supervisor cannot do for itself:
 *  - if the supervisor is killed, it frees the job from every hold, throttle and pause;
 *  - if the supervisor alone is stopped, it ends any hold within seconds;
 *  - it shares the job's process group, so it can tell a signal to the group from one to the supervisor
 * alone;
 *  - while the supervisor is stopped along with the job, it wakes the supervisor if the job goes on. */
#pragma once

#include "meter/meter.h"

struct guardian {
    pid_t pid; /* 0 until started */
    int channel;
};

/* Call this once the meter has its controls, and with signals blocked. It does nothing if already started. */
int guardian_start(struct guardian *guardian, struct meter *meter);
void guardian_dismiss(struct guardian *guardian);

bool guardian_also_got(const struct guardian *guardian, int signal);

/* Call with the job's pid before stopping, and with 0 afterwards. */
void guardian_mind_stopped(const struct guardian *guardian, pid_t job);

/* Call with each process that is about to be paused by signal, and with 0 once they run again. */
void guardian_mind_paused(const struct guardian *guardian, pid_t pid);
