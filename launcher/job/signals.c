/* Makes the supervisor invisible to signals: each one meant for the job reaches it exactly once, and the
 * supervisor stops and ends as the job does. */
#include "job/launch.h"

#include "os/cleanup.h"
#include "os/descriptors.h"
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* A scheduler signals a job's processes one by one, so the watchdog's signal may come a moment after the
 * supervisor's. */
#define SIGNAL_WAIT_NSEC 20000000
#define ANSWER_WAIT_MSEC 2000
#define STOPPED_CHECK_MSEC 200
#define HOLD_DEADLINE_MSEC 5000

enum request_kind { REQUEST_SIGNAL, REQUEST_STOPPED, REQUEST_PAUSED };

struct watchdog_request {
    enum request_kind kind;
    int value;
};

struct watchdog_state {
    struct probe *probe;
    int channel;
    pid_t supervisor, stopped_job;
    struct pid_list paused;
};

sigset_t signal_set(const int *numbers) {
    sigset_t set;
    sigemptyset(&set);
    for (; *numbers; numbers++)
        sigaddset(&set, *numbers);
    return set;
}

/* A `pkill headroom` must reach the supervisor alone, or it would pass for a signal to the whole group. */
static void take_own_name(void) {
    static const char name[] = "hr-guardian";
    char command[8192];
    prctl(PR_SET_NAME, name);
    ssize_t length = process_read(getpid(), "cmdline", command, sizeof command);
    if (length < (ssize_t)sizeof name || memcmp(command, program_invocation_name, strlen(command)) != 0)
        return;
    memset(program_invocation_name, 0, (size_t)length);
    memcpy(program_invocation_name, name, sizeof name);
}

static void report_signal(int channel, int signal) {
    sigset_t wanted = signal_set((int[]){signal, 0});
    int answer =
        sigtimedwait(&wanted, NULL, &(struct timespec){0, SIGNAL_WAIT_NSEC}) == signal ? signal : -signal;
    send(channel, &answer, sizeof answer, MSG_NOSIGNAL);
}

static void handle(struct watchdog_state *state, const struct watchdog_request *request) {
    if (request->kind == REQUEST_SIGNAL)
        report_signal(state->channel, request->value);
    else if (request->kind == REQUEST_STOPPED)
        state->stopped_job = request->value;
    else if (request->value > 0)
        pid_list_add(&state->paused, request->value);
    else
        state->paused.count = 0;
}

static bool is_stopped(pid_t pid) {
    struct process_stat stat;
    return process_stat_read(pid, &stat) == 0 && stat.state == 'T';
}

static void check_stopped(const struct watchdog_state *state) {
    if (state->stopped_job && !is_stopped(state->stopped_job))
        kill(state->supervisor, SIGCONT);
    else if (!state->stopped_job && is_stopped(state->supervisor))
        probe_write(state->probe, CONTROL_SOFT_LIMIT, UNLIMITED);
}

/* Returns when the supervisor is gone. */
static void serve(struct watchdog_state *state) {
    int idle_msec = state->probe->control_fds[CONTROL_SOFT_LIMIT] < 0 ? -1 : HOLD_DEADLINE_MSEC;
    for (struct watchdog_request request;;) {
        int ready = poll(&(struct pollfd){state->channel, POLLIN}, 1,
                         state->stopped_job ? STOPPED_CHECK_MSEC : idle_msec);
        if (ready == 0)
            check_stopped(state);
        else if (ready > 0 && recv(state->channel, &request, sizeof request, 0) == sizeof request)
            handle(state, &request);
        else if (ready > 0)
            return;
    }
}

static _Noreturn void watchdog_main(int channel, pid_t supervisor, struct probe *probe) {
    int kept[CONTROL_COUNT + 1] = {channel};
    memcpy(kept + 1, probe->control_fds, sizeof probe->control_fds);
    descriptors_keep_only(kept, COUNT_OF(kept));
    take_own_name();
    struct watchdog_state state = {probe, channel, supervisor};
    serve(&state);
    soft_limits_lift(probe);
    for (size_t i = 0; i < state.paused.count; i++)
        kill(state.paused.pids[i], SIGCONT);
    _exit(0);
}

int watchdog_start(struct watchdog *watchdog, struct probe *probe) {
    if (watchdog->pid)
        return 0;
    pid_t supervisor = getpid(), pid = channel_fork(SOCK_SEQPACKET, &watchdog->channel);
    if (pid < 0)
        return pid;
    if (pid == 0)
        watchdog_main(watchdog->channel, supervisor, probe);
    watchdog->pid = pid;
    pid_list_add(&probe->tree.excluded, pid);
    return 0;
}

void watchdog_dismiss(struct watchdog *watchdog) {
    if (!watchdog->pid)
        return;
    /* If someone killed it and it has been waited for, its pid may be another's by now. */
    if (waitpid(watchdog->pid, NULL, WNOHANG) == 0) {
        kill(watchdog->pid, SIGKILL);
        waitpid(watchdog->pid, NULL, 0);
    }
    fd_close(&watchdog->channel);
    watchdog->pid = 0;
}

static bool send_request(const struct watchdog *watchdog, enum request_kind kind, int value) {
    struct watchdog_request request = {kind, value};
    return watchdog->pid && poll(&(struct pollfd){watchdog->channel, POLLOUT}, 1, ANSWER_WAIT_MSEC) == 1 &&
           send(watchdog->channel, &request, sizeof request, MSG_NOSIGNAL | MSG_DONTWAIT) > 0;
}

bool watchdog_also_got(const struct watchdog *watchdog, int signal) {
    int answer = 0;
    if (!send_request(watchdog, REQUEST_SIGNAL, signal))
        return false;
    while (abs(answer) != signal)
        if (poll(&(struct pollfd){watchdog->channel, POLLIN}, 1, ANSWER_WAIT_MSEC) != 1 ||
            recv(watchdog->channel, &answer, sizeof answer, 0) != sizeof answer)
            return false;
    return answer > 0;
}

void watchdog_note_paused(const struct watchdog *watchdog, pid_t pid) {
    send_request(watchdog, REQUEST_PAUSED, pid);
}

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

/* The SIGPIPE or SIGXFSZ that a write of the supervisor's causes has the supervisor as its sender. */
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
    sigset_t one = signal_set((int[]){number, 0});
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
    send_request(watchdog, REQUEST_STOPPED, job);
    take_default_action(signal);
    send_request(watchdog, REQUEST_STOPPED, 0);
}

void signals_die_by(int signal) {
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    prctl(PR_SET_DUMPABLE, 0);
    take_default_action(signal);
    _exit(128 + signal); /* a container's first process cannot signal itself */
}
