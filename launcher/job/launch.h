/* The job's first process, from the fork to the exec. It waits at a gate until the supervisor has placed it
 * and set its limits, and then starts with the signal state that headroom itself was given. */
#pragma once

#include "text/message.h"
#include <signal.h>
#include <stdbool.h>
#include <sys/socket.h>
#include <sys/types.h>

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

/* The same, but the child runs in our memory until its exec, as after vfork, which spares both the copying.
 * Only one of the two may run at a time: call launch_await next, and `enter` must not execute a program. */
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
