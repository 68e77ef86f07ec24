#include "batch/attempt.h"

#include "job/launch.h"
#include "os/cleanup.h"
#include "os/clock.h"
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

/* A scheduler signals every process of a job, and may reach the task a moment before its runner. */
#define SIGNAL_DELAY_SEC 0.3

/* How long to wait for a leftover process to close the task's stdout and stderr. */
#define OPEN_OUTPUT_SEC 3.0
#define KEPT_LEFTOVERS_OUTPUT_SEC 0.5

#define TERMINAL_RETRY_SEC 0.1

static _Noreturn void become_supervisor(struct runner_state *runner, int channel, int out_fd, int err_fd) {
    const int unwanted[] = {runner->channel,         runner->log_fd, runner->signal_fd,
                            runner->console.lock_fd, out_fd,         err_fd};
    setpgid(0, 0);
    dup2(out_fd, STDOUT_FILENO);
    dup2(err_fd, STDERR_FILENO);
    for (size_t i = 0; i < COUNT_OF(unwanted); i++)
        close(unwanted[i]);
    attempt_end_supervisor(runner);
    task_supervisor_main(channel, runner->config, &runner->cgroups, runner->report);
}

static int start_supervisor(struct runner_state *runner) {
    AUTO_CLOSE int out_fd = spool_open(&runner->out, STDOUT_FILENO);
    AUTO_CLOSE int err_fd = spool_open(&runner->err, STDERR_FILENO);
    if (out_fd < 0 || err_fd < 0)
        return out_fd < 0 ? out_fd : err_fd;
    pid_t pid = channel_fork(SOCK_STREAM, &runner->supervisor_channel);
    if (pid < 0)
        return pid;
    if (pid == 0)
        become_supervisor(runner, fd_take(&runner->supervisor_channel), out_fd, err_fd);
    runner->supervisor = pid;
    return 0;
}

void attempt_end_supervisor(struct runner_state *runner) {
    fd_close(&runner->supervisor_channel);
    spool_close(&runner->out);
    spool_close(&runner->err);
    if (runner->supervisor)
        waitpid(runner->supervisor, NULL, 0);
    runner->supervisor = 0;
}

/* The supervisor is spared, so that it clears up after the job and records it. */
static void kill_job(pid_t supervisor) {
    CLEANUP(pid_list_free) struct pid_list children = {0};
    process_list_children(supervisor, &children);
    for (size_t i = 0; i < children.count; i++)
        kill(children.pids[i], SIGKILL);
}

static void interrupt(struct task_attempt *attempt, bool force) {
    attempt->is_interrupted = true;
    if (attempt->has_ended)
        return;
    force ? kill_job(attempt->runner->supervisor) : (void)kill(attempt->runner->supervisor, SIGTERM);
    if (attempt->wants_terminal)
        killpg(attempt->runner->supervisor, SIGCONT);
}

/* Makes group `to` the terminal's foreground if `from` is now. */
static bool pass_terminal(pid_t from, pid_t to) {
    AUTO_CLOSE int fd = open("/dev/tty", O_RDWR | O_NOCTTY | O_CLOEXEC);
    return fd >= 0 && tcgetpgrp(fd) == from && tcsetpgrp(fd, to) == 0;
}

/* The kernel stops a task that reads the terminal, as for a password. It gets the terminal once the batch is
 * in the foreground, and is ended if the batch is gone. */
static void give_terminal(struct task_attempt *attempt) {
    const struct caller *caller = &attempt->request.caller;
    if (getppid() != caller->batch)
        interrupt(attempt, false);
    else if (!(attempt->has_terminal = pass_terminal(caller->group, attempt->runner->supervisor)))
        return;
    attempt->wants_terminal = false;
    killpg(attempt->runner->supervisor, SIGCONT);
}

/* Ctrl-C and Ctrl-Z reached only the task that had the terminal, but were meant for the batch. */
static void return_terminal(struct task_attempt *attempt, int status) {
    pid_t group = attempt->request.caller.group;
    attempt->has_terminal = false;
    if (!pass_terminal(attempt->runner->supervisor, group))
        return;
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGINT) {
        attempt->is_interrupted = true;
        killpg(group, SIGINT);
    } else if (WIFSTOPPED(status) && WSTOPSIG(status) == SIGTSTP) {
        killpg(group, SIGTSTP);
        killpg(attempt->runner->supervisor, SIGCONT);
    }
}

static void take_status(struct task_attempt *attempt, int status) {
    if (attempt->has_terminal)
        return_terminal(attempt, status);
    attempt->wants_terminal =
        WIFSTOPPED(status) && (WSTOPSIG(status) == SIGTTIN || WSTOPSIG(status) == SIGTTOU);
    attempt->wait_status = status;
    attempt->has_ended = !WIFSTOPPED(status);
}

static void take_signals(struct task_attempt *attempt) {
    struct supervisor_report *report = attempt->runner->report;
    const struct task *task = &attempt->request.task;
    int status;
    for (struct signalfd_siginfo info; read(attempt->runner->signal_fd, &info, sizeof info) == sizeof info;)
        if (info.ssi_signo != SIGCHLD)
            interrupt(attempt, info.ssi_signo != SIGTERM);
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;)
        if (pid == attempt->runner->supervisor) {
            take_status(attempt, status);
            attempt->runner->supervisor = WIFSTOPPED(status) ? pid : 0;
        }
    if (!attempt->runner->out.is_direct && !attempt->runner->err.is_direct &&
        __atomic_exchange_n(&report->has_notice, false, __ATOMIC_ACQUIRE))
        console_print(&attempt->runner->console, "line %zu (%s) %s", task->line, task->work.job.name,
                      report->notice);
}

static void read_status(struct task_attempt *attempt) {
    unsigned char status;
    if (read(attempt->runner->supervisor_channel, &status, 1) == 1)
        take_status(attempt, W_EXITCODE(status, 0));
    else
        fd_close(&attempt->runner->supervisor_channel);
}

/* Returns whether there were any. */
static bool await_events(struct task_attempt *attempt, double timeout_sec) {
    struct runner_state *runner = attempt->runner;
    enum { OUT, ERR, SUPERVISOR, SIGNALS };
    struct pollfd sources[] = {[OUT] = {runner->out.pipe_fd, POLLIN},
                               [ERR] = {runner->err.pipe_fd, POLLIN},
                               [SUPERVISOR] = {runner->supervisor_channel, POLLIN},
                               [SIGNALS] = {runner->signal_fd, POLLIN}};
    int ready = poll(sources, COUNT_OF(sources), isfinite(timeout_sec) ? (int)ceil(timeout_sec * 1000) : -1);
    if (sources[OUT].revents)
        spool_read(&runner->out, &runner->console);
    if (sources[ERR].revents)
        spool_read(&runner->err, &runner->console);
    if (sources[SUPERVISOR].revents)
        read_status(attempt);
    if (sources[SIGNALS].revents)
        take_signals(attempt);
    return ready > 0;
}

static double linger_sec(const struct task_attempt *attempt) {
    const struct runner_state *runner = attempt->runner;
    int status = attempt->wait_status;
    bool was_terminated =
        WIFSIGNALED(status) ? WTERMSIG(status) == SIGTERM : WEXITSTATUS(status) == 128 + SIGTERM;
    if (!runner->supervisor && (runner->out.pipe_fd >= 0 || runner->err.pipe_fd >= 0))
        return runner->config->keeps_leftovers ? KEPT_LEFTOVERS_OUTPUT_SEC : OPEN_OUTPUT_SEC;
    return was_terminated && !attempt->is_interrupted ? SIGNAL_DELAY_SEC : 0;
}

/* A supervisor that stays has no children, so all of the output is in the pipes by now. */
static void await_rest(struct task_attempt *attempt) {
    while (attempt->runner->supervisor && await_events(attempt, 0))
        continue;
    double ended_at = clock_monotonic_sec();
    for (double left_sec; (left_sec = ended_at + linger_sec(attempt) - clock_monotonic_sec()) > 0;)
        await_events(attempt, left_sec);
}

void attempt_sweep(const struct runner_state *runner) {
    if (runner->config->mode != MODE_PROCESS && runner->cgroups.version)
        child_cgroup_sweep(&runner->cgroups, false);
}

int attempt_run(struct task_attempt *attempt) {
    struct runner_state *runner = attempt->runner;
    runner->report->record_bytes = 0;
    if (runner->supervisor && runner_request_send(runner->supervisor_channel, attempt->request) < 0)
        attempt_end_supervisor(runner);
    int result = 0;
    if (!runner->supervisor &&
        ((result = start_supervisor(runner)) < 0 ||
         (result = runner_request_send(runner->supervisor_channel, attempt->request)) < 0))
        return result;
    while (!attempt->has_ended) {
        await_events(attempt, attempt->wants_terminal ? TERMINAL_RETRY_SEC : INFINITY);
        if (attempt->wants_terminal)
            give_terminal(attempt);
    }
    if (WIFSIGNALED(attempt->wait_status))
        attempt_sweep(attempt->runner);
    await_rest(attempt);
    return 0;
}
