#include "batch/attempt.h"

#include "history/pack.h"
#include "job/supervisor.h"
#include "os/cleanup.h"
#include "os/clock.h"
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

/* A scheduler signals every process of a job, and may reach the task a moment before its runner. */
#define STRAGGLER_WAIT_SEC 0.3

/* How long a daemon that has the task's stdout or stderr open may take to show that it is none. */
#define OPEN_OUTPUT_SEC 3.0
#define KEPT_LEFTOVERS_OUTPUT_SEC 0.5

#define TERMINAL_RETRY_SEC 0.1

static void report_record(const struct record *record, void *context) {
    struct supervisor_report *report = context;
    struct record plain = *record;
    CLEANUP(packed_release) struct packed packed = {0};
    plain.event_count = 0;
    if (record_pack(&plain, 0, &packed) < 0 || packed.size > sizeof report->record)
        return;
    memcpy(report->record, packed.bytes, packed.size);
    report->record_bytes = packed.size;
}

static void report_notice(const char *text, void *context) {
    struct supervisor_report *report = context;
    snprintf(report->notice, sizeof report->notice, "%s", text);
    __atomic_store_n(&report->has_notice, true, __ATOMIC_RELEASE);
    kill(getppid(), SIGCHLD);
}

static int supervise(const struct attempt *attempt) {
    const struct runner_state *runner = attempt->runner;
    const struct task *task = &attempt->request.task;
    struct job_orders orders = *runner->orders;
    struct job_batch batch = {task->asked, &runner->cgroups, report_record, report_notice, runner->report};
    AUTO_FREE const char **inputs = calloc(orders.hints.input_count + 1, sizeof *inputs);
    if (!inputs)
        return EXIT_OWN_FAILURE;
    for (size_t i = 0; i < orders.hints.input_count; i++)
        inputs[i] = orders.hints.inputs[i];
    if (task->input)
        inputs[orders.hints.input_count++] = task->input;
    orders.hints.inputs = inputs;
    orders.hints.name = task->name;
    orders.argv = (char *[]){(char *)task->shell, "-c", task->text, NULL};
    orders.limits = task->work.limits;
    orders.is_quiet = true;
    orders.batch = &batch;
    return job_run(&orders);
}

static _Noreturn void become_supervisor(const struct attempt *attempt, int out_fd, int err_fd) {
    const struct runner_state *runner = attempt->runner;
    const struct caller *caller = &attempt->request.caller;
    const int unwanted[] = {runner->channel,
                            runner->log_fd,
                            runner->signal_fd,
                            attempt->out->pipe_fd,
                            attempt->err->pipe_fd,
                            runner->console.lock_fd,
                            out_fd,
                            err_fd};
    setpgid(0, 0);
    dup2(out_fd, STDOUT_FILENO);
    dup2(err_fd, STDERR_FILENO);
    for (size_t i = 0; i < COUNT_OF(unwanted); i++)
        close(unwanted[i]);
    if (caller->ignores_sigchld)
        signal(SIGCHLD, SIG_IGN);
    sigprocmask(SIG_SETMASK, &caller->blocked, NULL);
    _exit(supervise(attempt));
}

static int start_supervisor(struct attempt *attempt) {
    AUTO_CLOSE int out_fd = spool_open(attempt->out, STDOUT_FILENO);
    AUTO_CLOSE int err_fd = spool_open(attempt->err, STDERR_FILENO);
    attempt->runner->report->record_bytes = 0;
    if (out_fd < 0 || err_fd < 0)
        return out_fd < 0 ? out_fd : err_fd;
    if ((attempt->supervisor = fork()) == 0)
        become_supervisor(attempt, out_fd, err_fd);
    return attempt->supervisor < 0 ? -errno : 0;
}

/* The supervisor is spared, so that it clears up after the job and records it. */
static void kill_job(pid_t supervisor) {
    CLEANUP(pid_list_free) struct pid_list children = {0};
    process_list_children(supervisor, &children);
    for (size_t i = 0; i < children.count; i++)
        kill(children.pids[i], SIGKILL);
}

static void interrupt(struct attempt *attempt, bool force) {
    attempt->is_interrupted = true;
    if (!attempt->supervisor)
        return;
    force ? kill_job(attempt->supervisor) : (void)kill(attempt->supervisor, SIGTERM);
    if (attempt->wants_terminal)
        killpg(attempt->supervisor, SIGCONT);
}

/* Makes group `to` the terminal's foreground if `from` is now. */
static bool pass_terminal(pid_t from, pid_t to) {
    AUTO_CLOSE int fd = open("/dev/tty", O_RDWR | O_NOCTTY | O_CLOEXEC);
    return fd >= 0 && tcgetpgrp(fd) == from && tcsetpgrp(fd, to) == 0;
}

/* The kernel stops a task that reads the terminal, as for a password. It gets the terminal once the batch has
 * it, which a batch that is gone never will. */
static void lend_terminal(struct attempt *attempt) {
    const struct caller *caller = &attempt->request.caller;
    if (getppid() != caller->batch)
        interrupt(attempt, false);
    else if (!(attempt->has_terminal = pass_terminal(caller->group, attempt->supervisor)))
        return;
    attempt->wants_terminal = false;
    killpg(attempt->supervisor, SIGCONT);
}

/* Ctrl-C and Ctrl-Z reached only the task that had the terminal, but were meant for the batch. */
static void return_terminal(struct attempt *attempt, int status) {
    pid_t group = attempt->request.caller.group;
    attempt->has_terminal = false;
    if (!pass_terminal(attempt->supervisor, group))
        return;
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGINT) {
        attempt->is_interrupted = true;
        killpg(group, SIGINT);
    } else if (WIFSTOPPED(status) && WSTOPSIG(status) == SIGTSTP) {
        killpg(group, SIGTSTP);
        killpg(attempt->supervisor, SIGCONT);
    }
}

static void take_status(struct attempt *attempt, int status) {
    if (attempt->has_terminal)
        return_terminal(attempt, status);
    attempt->wants_terminal =
        WIFSTOPPED(status) && (WSTOPSIG(status) == SIGTTIN || WSTOPSIG(status) == SIGTTOU);
    attempt->wait_status = status;
    if (!WIFSTOPPED(status))
        attempt->supervisor = 0;
}

static void take_signals(struct attempt *attempt) {
    struct supervisor_report *report = attempt->runner->report;
    const struct task *task = &attempt->request.task;
    int status;
    for (struct signalfd_siginfo info; read(attempt->runner->signal_fd, &info, sizeof info) == sizeof info;)
        if (info.ssi_signo != SIGCHLD)
            interrupt(attempt, info.ssi_signo != SIGTERM);
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;)
        if (pid == attempt->supervisor)
            take_status(attempt, status);
    if (!attempt->out->is_direct && !attempt->err->is_direct &&
        __atomic_exchange_n(&report->has_notice, false, __ATOMIC_ACQUIRE))
        console_say(&attempt->runner->console, "line %zu (%s) %s", task->line, task->work.job.name,
                    report->notice);
}

static void await_events(struct attempt *attempt, double timeout_sec) {
    struct spool *spools[] = {attempt->out, attempt->err};
    struct pollfd sources[] = {
        {spools[0]->pipe_fd, POLLIN}, {spools[1]->pipe_fd, POLLIN}, {attempt->runner->signal_fd, POLLIN}};
    poll(sources, COUNT_OF(sources), isfinite(timeout_sec) ? (int)ceil(timeout_sec * 1000) : -1);
    for (size_t i = 0; i < COUNT_OF(spools); i++)
        if (sources[i].revents)
            spool_read(spools[i], &attempt->runner->console);
    if (sources[COUNT_OF(spools)].revents)
        take_signals(attempt);
}

static void await_rest(struct attempt *attempt) {
    int status = attempt->wait_status;
    bool was_terminated =
        WIFSIGNALED(status) ? WTERMSIG(status) == SIGTERM : WEXITSTATUS(status) == 128 + SIGTERM;
    double open_sec = attempt->runner->orders->keeps_leftovers ? KEPT_LEFTOVERS_OUTPUT_SEC : OPEN_OUTPUT_SEC;
    for (double ended_at = clock_monotonic_sec(), waited_sec = 0;;
         waited_sec = clock_monotonic_sec() - ended_at) {
        bool is_open = attempt->out->pipe_fd >= 0 || attempt->err->pipe_fd >= 0;
        double patience_sec = is_open                                      ? open_sec
                              : was_terminated && !attempt->is_interrupted ? STRAGGLER_WAIT_SEC
                                                                           : 0;
        if (waited_sec >= patience_sec)
            return;
        await_events(attempt, patience_sec - waited_sec);
    }
}

void attempt_sweep(const struct runner_state *runner) {
    if (runner->orders->mode != MODE_PROCESS && runner->cgroups.version)
        nest_sweep(&runner->cgroups, false);
}

int attempt_run(struct attempt *attempt) {
    int result = start_supervisor(attempt);
    if (result < 0)
        return result;
    while (attempt->supervisor) {
        await_events(attempt, attempt->wants_terminal ? TERMINAL_RETRY_SEC : INFINITY);
        if (attempt->wants_terminal)
            lend_terminal(attempt);
    }
    if (WIFSIGNALED(attempt->wait_status))
        attempt_sweep(attempt->runner);
    await_rest(attempt);
    return 0;
}
