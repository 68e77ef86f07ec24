/* Makes the supervisor invisible to signals: each one meant for the job reaches it exactly once, and the
 * supervisor stops and ends as the job does. */
#pragma once

#include "job/launch.h"
#include "job/watchdog.h"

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
