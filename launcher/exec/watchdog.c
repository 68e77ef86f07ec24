#include "exec/watchdog.h"

#include "os/cleanup.h"
#include "os/descriptors.h"
#include "probe/soft_limits.h"
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

/* A scheduler signals a job's processes one by one, so ours may come a moment after the supervisor's. */
#define WITNESS_WAIT_NSEC 20000000
#define ANSWER_WAIT_MSEC 2000
#define STOPPED_CHECK_MSEC 200
#define HOLD_DEADLINE_MSEC 5000

enum order_kind { ORDER_WITNESS, ORDER_MIND_STOPPED, ORDER_MIND_PAUSED };

struct order {
    enum order_kind kind;
    int value;
};

struct duty {
    struct probe *probe;
    int channel;
    pid_t supervisor, stopped_job;
    struct pid_list paused;
};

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

static void testify(int channel, int signal) {
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, signal);
    int answer =
        sigtimedwait(&wanted, NULL, &(struct timespec){0, WITNESS_WAIT_NSEC}) == signal ? signal : -signal;
    send(channel, &answer, sizeof answer, MSG_NOSIGNAL);
}

static void obey(struct duty *duty, const struct order *order) {
    if (order->kind == ORDER_WITNESS)
        testify(duty->channel, order->value);
    else if (order->kind == ORDER_MIND_STOPPED)
        duty->stopped_job = order->value;
    else if (order->value > 0)
        pid_list_add(&duty->paused, order->value);
    else
        duty->paused.count = 0;
}

static bool is_stopped(pid_t pid) {
    struct process_stat stat;
    return process_stat_read(pid, &stat) == 0 && stat.state == 'T';
}

static void look_around(const struct duty *duty) {
    if (duty->stopped_job && !is_stopped(duty->stopped_job))
        kill(duty->supervisor, SIGCONT);
    else if (!duty->stopped_job && is_stopped(duty->supervisor))
        probe_write(duty->probe, CONTROL_SOFT_LIMIT, UNLIMITED);
}

/* Returns when the supervisor is gone. */
static void serve(struct duty *duty) {
    int idle_msec = duty->probe->control_fds[CONTROL_SOFT_LIMIT] < 0 ? -1 : HOLD_DEADLINE_MSEC;
    for (struct order order;;) {
        int ready = poll(&(struct pollfd){duty->channel, POLLIN}, 1,
                         duty->stopped_job ? STOPPED_CHECK_MSEC : idle_msec);
        if (ready == 0)
            look_around(duty);
        else if (ready > 0 && recv(duty->channel, &order, sizeof order, 0) == sizeof order)
            obey(duty, &order);
        else if (ready > 0)
            return;
    }
}

static _Noreturn void guard(int channel, pid_t supervisor, struct probe *probe) {
    int kept[CONTROL_COUNT + 1] = {channel};
    memcpy(kept + 1, probe->control_fds, sizeof probe->control_fds);
    descriptors_keep_only(kept, COUNT_OF(kept));
    take_own_name();
    struct duty duty = {probe, channel, supervisor};
    serve(&duty);
    soft_limits_lift(probe);
    for (size_t i = 0; i < duty.paused.count; i++)
        kill(duty.paused.pids[i], SIGCONT);
    _exit(0);
}

int watchdog_start(struct watchdog *watchdog, struct probe *probe) {
    int ends[2];
    if (watchdog->pid)
        return 0;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    AUTO_CLOSE int ours = ends[0], theirs = ends[1];
    pid_t supervisor = getpid(), pid = fork();
    if (pid < 0)
        return -errno;
    if (pid == 0) {
        fd_close(&ours);
        guard(theirs, supervisor, probe);
    }
    *watchdog = (struct watchdog){pid, fd_take(&ours)};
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

static bool give_order(const struct watchdog *watchdog, enum order_kind kind, int value) {
    struct order order = {kind, value};
    return watchdog->pid && poll(&(struct pollfd){watchdog->channel, POLLOUT}, 1, ANSWER_WAIT_MSEC) == 1 &&
           send(watchdog->channel, &order, sizeof order, MSG_NOSIGNAL | MSG_DONTWAIT) > 0;
}

bool watchdog_also_got(const struct watchdog *watchdog, int signal) {
    int answer = 0;
    if (!give_order(watchdog, ORDER_WITNESS, signal))
        return false;
    while (abs(answer) != signal)
        if (poll(&(struct pollfd){watchdog->channel, POLLIN}, 1, ANSWER_WAIT_MSEC) != 1 ||
            recv(watchdog->channel, &answer, sizeof answer, 0) != sizeof answer)
            return false;
    return answer > 0;
}

void watchdog_mind_stopped(const struct watchdog *watchdog, pid_t job) {
    give_order(watchdog, ORDER_MIND_STOPPED, job);
}

void watchdog_mind_paused(const struct watchdog *watchdog, pid_t pid) {
    give_order(watchdog, ORDER_MIND_PAUSED, pid);
}
