#include "submit/relay.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

void relay_start(struct relay *relay, struct probe *probe) {
    watchdog_start(&relay->inside, probe);
    if (watchdog_start(&relay->outside, probe) == 0)
        setpgid(relay->outside.pid, relay->outside.pid);
}

void relay_stop(struct relay *relay) {
    watchdog_dismiss(&relay->inside);
    watchdog_dismiss(&relay->outside);
}

/* slurmstepd is the guard's parent, and has the pid 0 if the job has a pid namespace of its own. */
bool relay_pass_on(const struct relay *relay, pid_t script) {
    bool is_asked_to_end = false;
    for (struct signalfd_siginfo info; read(relay->signal_fd, &info, sizeof info) == sizeof info;) {
        int signal = (int)info.ssi_signo;
        pid_t sender = (pid_t)info.ssi_pid;
        if (signal == SIGCHLD || sender == getpid())
            continue;
        is_asked_to_end |= (signal == SIGTERM || signal == SIGINT) && (sender == getppid() || sender == 0);
        bool went_to_group = watchdog_also_got(&relay->inside, signal);
        if (!watchdog_also_got(&relay->outside, signal) && script)
            kill(went_to_group ? -script : script, signal);
    }
    return is_asked_to_end;
}
