#include "job/signals.h"

#include <errno.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

int signals_take_over(struct launch *launch) {
    sigset_t all;
    sigfillset(&all);
    int fd = signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK);
    if (fd < 0)
        return -errno;
    sigprocmask(SIG_SETMASK, &all, &launch->blocked);
    /* While SIGCHLD is ignored the kernel discards a child's status. */
    launch->ignores_sigchld = signal(SIGCHLD, SIG_DFL) == SIG_IGN;
    return fd;
}

static bool is_from_terminal(const struct signalfd_siginfo *info) {
    int signal = (int)info->ssi_signo;
    return info->ssi_code == SI_KERNEL && (signal == SIGINT || signal == SIGQUIT || signal == SIGTSTP ||
                                           signal == SIGTTIN || signal == SIGTTOU || signal == SIGWINCH);
}

/* SIGPIPE and SIGXFSZ from our own writes come in our own name. */
static bool is_ours(const struct signalfd_siginfo *info, const struct watchdog *watchdog) {
    pid_t sender = (pid_t)info->ssi_pid;
    return info->ssi_signo == SIGCHLD ||
           (info->ssi_code == SI_USER && sender > 0 && (sender == getpid() || sender == watchdog->pid));
}

static void relay(const struct signalfd_siginfo *info, pid_t job, const struct watchdog *watchdog) {
    int signal = (int)info->ssi_signo;
    bool went_to_group = watchdog_also_got(watchdog, signal) || is_from_terminal(info);
    if (went_to_group && getpgid(job) == getpgrp())
        return;
    if (info->ssi_code == SI_QUEUE)
        sigqueue(job, signal, (union sigval){.sival_int = info->ssi_int});
    else
        kill(job, signal);
}

bool signals_relay(int signal_fd, pid_t job, const struct watchdog *watchdog) {
    bool asked_to_end = false;
    for (struct signalfd_siginfo info; read(signal_fd, &info, sizeof info) == sizeof info;) {
        if (is_ours(&info, watchdog))
            continue;
        asked_to_end |= info.ssi_signo == SIGTERM || info.ssi_signo == SIGINT;
        relay(&info, job, watchdog);
    }
    return asked_to_end;
}

static void take_default_action(int number) {
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, number);
    signal(number, SIG_DFL);
    kill(getpid(), number);
    sigprocmask(SIG_UNBLOCK, &one, NULL);
    sigprocmask(SIG_BLOCK, &one, NULL);
}

int signals_take_fatal(int signal_fd, const struct launch *launch) {
    for (struct signalfd_siginfo info; read(signal_fd, &info, sizeof info) == sizeof info;) {
        int signal = (int)info.ssi_signo;
        struct sigaction action;
        if (sigaction(signal, NULL, &action) < 0 || action.sa_handler == SIG_IGN ||
            sigismember(&launch->blocked, signal) || (pid_t)info.ssi_pid == getpid())
            continue;
        if (signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU)
            take_default_action(signal);
        else if (signal != SIGCHLD && signal != SIGCONT && signal != SIGWINCH && signal != SIGURG)
            return signal;
    }
    return 0;
}

void signals_mirror_stop(int signal, pid_t job, const struct watchdog *watchdog) {
    watchdog_note_stopped(watchdog, job);
    take_default_action(signal);
    watchdog_note_stopped(watchdog, 0);
}

void signals_die_by(int signal) {
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    prctl(PR_SET_DUMPABLE, 0);
    take_default_action(signal);
    _exit(128 + signal); /* a container's first process cannot signal itself */
}
