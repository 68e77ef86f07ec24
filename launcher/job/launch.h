/* The processes of a run: the job's first one, the setuid helper that may place it, and the watchdog. */
#pragma once

#include "job/probe/probe.h"
#include "os/cgroup_controls.h"
#include "text/message.h"
#include <signal.h>
#include <stdbool.h>
#include <sys/socket.h>
#include <sys/types.h>

/* launch.c */

/* Forks, and gives each of the two processes its own end of a socket pair of this type, which is closed on
 * exec. Returns as fork does, but a negative errno on failure. */
pid_t channel_fork(int type, int *channel);

enum {
    EXIT_TIMEOUT = 124,
    EXIT_OWN_FAILURE = 125,
    EXIT_CANNOT_EXECUTE = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_OOM = 137
};

struct launch {
    char **argv;
    sigset_t blocked;
    bool ignores_sigchld;
    unsigned seccomp_profiles;
    const char *seccomp_calls;
};

struct child {
    pid_t pid;
    int channel;
    void *stack; /* of a child that runs in our memory */
};

/* Runs in the child before the gate, and returns 0 or a negative errno. It may also execute another program,
 * which must then go on to launch_finish. */
typedef int launch_entry(const struct launch *launch, int channel, void *context);

/* `enter` may be NULL. */
int launch_fork(const struct launch *launch, launch_entry *enter, void *context, struct child *child);

/* The same, but the child runs in our memory until its exec, as after vfork, which takes a quarter off the
 * cost of a tiny task. Only one of the two may run at a time: call launch_await next, and `enter` must not
 * execute a program. */
int launch_vfork(const struct launch *launch, launch_entry *enter, void *context, struct child *child);

/* In the child: reports in, waits at the gate, and becomes the job. */
_Noreturn void launch_finish(const struct launch *launch, int channel);

/* Waits until the child is at the gate, and returns what `enter` returned. */
int launch_await(const struct child *child);

/* After launch_vfork, this returns only once the child has executed the job or ended. */
void launch_release(struct child *child);

/* Ends a child that was never released. */
void launch_abandon(struct child *child);

/* Once the child has ended: fails if the job never started, and says why. */
int launch_check(const struct launch *launch, const struct child *child, struct error *error);

/* helper_client.c */

/* What kept the helper from serving, as far as that decides what would help. */
enum obstacle {
    OBSTACLE_SITE,
    OBSTACLE_NOT_INSTALLED,
    OBSTACLE_OTHER_VERSION,
    OBSTACLE_FILE_MODE,
    OBSTACLE_NOSUID,
    OBSTACLE_NO_NEW_PRIVS,
    OBSTACLE_POLICY,
    OBSTACLE_OWN_LIMIT
};

/* Leaves the child at the gate in its cgroup, and opens that cgroup's controls in `control_fds`. */
int helper_client_start(const struct launch *launch, struct child *child, int control_fds[CONTROL_COUNT],
                        enum obstacle *obstacle, struct error *error);

/* Has the helper remove the caller's empty cgroups, and free those of dead supervisors from their grants. */
void helper_client_tidy(void);

/* Runs in the program that the helper executes, and becomes the job. It returns only if no helper started it.
 */
void helper_client_finish(void);

/* signals.c */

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

/* Passes on the pending signals that the job has not had. Returns whether one asked the job to end. */
bool signals_relay(int signal_fd, pid_t job, const struct watchdog *watchdog);

/* For a job that has not started: returns a pending signal that would have ended it, or 0. */
int signals_take_fatal(int signal_fd, const struct launch *launch);

/* Stops this process as the job was stopped, and returns when it is continued. */
void signals_mirror_stop(int signal, pid_t job, const struct watchdog *watchdog);

/* Ends this process by a signal, with no core dump of its own. */
_Noreturn void signals_die_by(int signal);
