/* Makes the supervisor invisible to signals: each one meant for the job reaches it exactly once, and the
 * supervisor stops and ends as the job does. */
#pragma once

#include "job/launch.h"
#include "job/probe/probe.h"

/* The set of the signals in a list that ends with 0. */
sigset_t signal_set(const int *numbers);

/* A small process beside the supervisor, for what the supervisor cannot do for itself:
 *  - If the supervisor is killed, it frees the job from every hold, throttle and pause.
 *  - If the supervisor alone is stopped, it ends any hold within seconds.
 *  - It is in the job's process group, so it can tell a signal to the group from one to the supervisor.
 *  - While the supervisor is stopped along with the job, it wakes the supervisor if the job goes on. */
struct watchdog {
    pid_t pid; /* 0 until started */
    int channel;
};

/* Call this once the probe has its controls, and with signals blocked. It does nothing if already started. */
int watchdog_start(struct watchdog *watchdog, struct probe *probe);
void watchdog_dismiss(struct watchdog *watchdog);

/* Whether a signal that the supervisor got was sent to its whole process group. */
bool watchdog_also_got(const struct watchdog *watchdog, int signal);

/* Call with each process that is about to be paused by signal, and with 0 once they run again. */
void watchdog_note_paused(const struct watchdog *watchdog, pid_t pid);

/* Blocks every signal, notes in `launch` how things were, and returns a descriptor to read them from. */
int signals_take_over(struct launch *launch);

/* Passes on the pending signals that the job has not had already. Returns whether one asked the job to end.
 */
bool signals_relay(int signal_fd, pid_t job, const struct watchdog *watchdog);

/* For a job that has not started: returns a pending signal that would have ended it, or 0. */
int signals_take_fatal(int signal_fd, const struct launch *launch);

/* Stops this process as the job was stopped, and returns when it is continued. */
void signals_mirror_stop(int signal, pid_t job, const struct watchdog *watchdog);

/* Ends this process by a signal, with no core dump of its own. */
_Noreturn void signals_die_by(int signal);
