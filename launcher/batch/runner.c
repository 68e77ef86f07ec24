/* A runner is a small process that takes one task after another from the batch. It has its supervisor run
 * each task, passes the output on whole, logs the outcome and replies.
 *
 *     batch -+- runner - supervisor - task
 *            +- runner - supervisor - task
 *
 * A runner is executed afresh, so that what it forks does not carry the batch's memory. It has a process
 * group of its own and outlives a killed batch, so no finished task goes unlogged. It stays in the caller's
 * session, since under autogroup a new session would escape the caller's nice value. */
#include "batch/batch.h"
#include "history/pack.h"
#include "os/cleanup.h"
#include "os/clock.h"
#include "os/file.h"
#include "text/units.h"
#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

struct runner_state {
    const struct job_config *config;
    struct console console;
    int channel, log_fd, signal_fd;
    struct cgroup_place cgroups;
    struct supervisor_report *report;
    pid_t supervisor; /* also the task's process group; 0 while there is none */
    int supervisor_channel;
    struct spool out, err;         /* their pipes last as long as the supervisor */
    struct runner_request request; /* this and the rest are of the task that is running */
    int wait_status;
    bool has_ended, is_interrupted, wants_terminal, has_terminal;
};

/* A scheduler signals every process of a job, and may reach the task a moment before its runner. */
#define SIGNAL_DELAY_SEC 0.3

/* How long to wait for a leftover process to close the task's stdout and stderr. */
#define OPEN_OUTPUT_SEC 3.0
#define KEPT_LEFTOVERS_OUTPUT_SEC 0.5

#define TERMINAL_RETRY_SEC 0.1

/* Ends the supervisor, which must be idle or gone, and closes its pipes. */
static void end_supervisor(struct runner_state *runner) {
    fd_close(&runner->supervisor_channel);
    spool_close(&runner->out);
    spool_close(&runner->err);
    if (runner->supervisor)
        waitpid(runner->supervisor, NULL, 0);
    runner->supervisor = 0;
}

static _Noreturn void become_supervisor(struct runner_state *runner, int channel, int out_fd, int err_fd) {
    const int unwanted[] = {runner->channel,         runner->log_fd, runner->signal_fd,
                            runner->console.lock_fd, out_fd,         err_fd};
    setpgid(0, 0);
    dup2(out_fd, STDOUT_FILENO);
    dup2(err_fd, STDERR_FILENO);
    for (size_t i = 0; i < COUNT_OF(unwanted); i++)
        close(unwanted[i]);
    end_supervisor(runner);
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

/* The supervisor is spared, so that it clears up after the job and records it. */
static void kill_job(pid_t supervisor) {
    CLEANUP(pid_list_free) struct pid_list children = {0};
    process_list_children(supervisor, &children);
    for (size_t i = 0; i < children.count; i++)
        kill(children.pids[i], SIGKILL);
}

static void interrupt(struct runner_state *runner, bool force) {
    runner->is_interrupted = true;
    if (runner->has_ended)
        return;
    if (force)
        kill_job(runner->supervisor);
    else
        kill(runner->supervisor, SIGTERM);
    if (runner->wants_terminal)
        killpg(runner->supervisor, SIGCONT);
}

/* Makes group `to` the terminal's foreground if `from` is now. */
static bool pass_terminal(pid_t from, pid_t to) {
    AUTO_CLOSE int fd = open("/dev/tty", O_RDWR | O_NOCTTY | O_CLOEXEC);
    return fd >= 0 && tcgetpgrp(fd) == from && tcsetpgrp(fd, to) == 0;
}

/* The kernel stops a task that reads the terminal, as for a password. It gets the terminal once the batch is
 * in the foreground, and is ended if the batch is gone. */
static void give_terminal(struct runner_state *runner) {
    const struct caller *caller = &runner->request.caller;
    if (getppid() != caller->batch)
        interrupt(runner, false);
    else if (!(runner->has_terminal = pass_terminal(caller->group, runner->supervisor)))
        return;
    runner->wants_terminal = false;
    killpg(runner->supervisor, SIGCONT);
}

/* Ctrl-C and Ctrl-Z reached only the task that had the terminal, but were meant for the batch. */
static void return_terminal(struct runner_state *runner, int status) {
    pid_t group = runner->request.caller.group;
    runner->has_terminal = false;
    if (!pass_terminal(runner->supervisor, group))
        return;
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGINT) {
        runner->is_interrupted = true;
        killpg(group, SIGINT);
    } else if (WIFSTOPPED(status) && WSTOPSIG(status) == SIGTSTP) {
        killpg(group, SIGTSTP);
        killpg(runner->supervisor, SIGCONT);
    }
}

static void take_status(struct runner_state *runner, int status) {
    if (runner->has_terminal)
        return_terminal(runner, status);
    runner->wants_terminal =
        WIFSTOPPED(status) && (WSTOPSIG(status) == SIGTTIN || WSTOPSIG(status) == SIGTTOU);
    runner->wait_status = status;
    runner->has_ended = !WIFSTOPPED(status);
}

static void take_signals(struct runner_state *runner) {
    struct supervisor_report *report = runner->report;
    const struct task *task = &runner->request.task;
    int status;
    for (struct signalfd_siginfo info; read(runner->signal_fd, &info, sizeof info) == sizeof info;)
        if (info.ssi_signo != SIGCHLD)
            interrupt(runner, info.ssi_signo != SIGTERM);
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;)
        if (pid == runner->supervisor) {
            take_status(runner, status);
            runner->supervisor = WIFSTOPPED(status) ? pid : 0;
        }
    if (!runner->out.is_direct && !runner->err.is_direct &&
        __atomic_exchange_n(&report->has_notice, false, __ATOMIC_ACQUIRE))
        console_print(&runner->console, "line %zu (%s) %s", task->line, task->work.job.name, report->notice);
}

static void read_status(struct runner_state *runner) {
    unsigned char status;
    if (read(runner->supervisor_channel, &status, 1) == 1)
        take_status(runner, W_EXITCODE(status, 0));
    else
        fd_close(&runner->supervisor_channel);
}

/* Handles the task's output, its end and signals. Returns false if nothing happened in time. */
static bool await_events(struct runner_state *runner, double timeout_sec) {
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
        read_status(runner);
    if (sources[SIGNALS].revents)
        take_signals(runner);
    return ready > 0;
}

static double linger_sec(const struct runner_state *runner) {
    int status = runner->wait_status;
    bool was_terminated =
        WIFSIGNALED(status) ? WTERMSIG(status) == SIGTERM : WEXITSTATUS(status) == 128 + SIGTERM;
    if (!runner->supervisor && (runner->out.pipe_fd >= 0 || runner->err.pipe_fd >= 0))
        return runner->config->keeps_leftovers ? KEPT_LEFTOVERS_OUTPUT_SEC : OPEN_OUTPUT_SEC;
    return was_terminated && !runner->is_interrupted ? SIGNAL_DELAY_SEC : 0;
}

/* A supervisor stays for the next task only if it has no children, and then all of the output is in the pipes
 * by now. */
static void await_rest(struct runner_state *runner) {
    while (runner->supervisor && await_events(runner, 0))
        continue;
    double ended_at = clock_monotonic_sec();
    for (double left_sec; (left_sec = ended_at + linger_sec(runner) - clock_monotonic_sec()) > 0;)
        await_events(runner, left_sec);
}

/* Lifts the soft limits of the jobs whose supervisors have died, and removes their cgroups if empty. */
static void sweep_cgroups(const struct runner_state *runner) {
    if (runner->config->mode != MODE_PROCESS && runner->cgroups.version)
        child_cgroup_sweep(&runner->cgroups, false);
}

/* Fails if the supervisor could not be started. */
static int supervise_task(struct runner_state *runner) {
    runner->report->record_bytes = 0;
    if (runner->supervisor && runner_request_send(runner->supervisor_channel, runner->request) < 0)
        end_supervisor(runner);
    int result = 0;
    if (!runner->supervisor &&
        ((result = start_supervisor(runner)) < 0 ||
         (result = runner_request_send(runner->supervisor_channel, runner->request)) < 0))
        return result;
    while (!runner->has_ended) {
        await_events(runner, runner->wants_terminal ? TERMINAL_RETRY_SEC : INFINITY);
        if (runner->wants_terminal)
            give_terminal(runner);
    }
    if (WIFSIGNALED(runner->wait_status))
        sweep_cgroups(runner);
    await_rest(runner);
    return 0;
}

/* The kernel keeps no count of the forks that RLIMIT_NPROC refused, so the message is all there is. */
static bool hit_process_limit(const char *text, size_t length) {
    static const char *const messages[] = {"temporarily unavailable", "annot fork", "an't fork",
                                           "start new thread", "create native thread"};
    for (size_t i = 0; i < COUNT_OF(messages); i++)
        if (memmem(text, length, messages[i], strlen(messages[i])))
            return true;
    return false;
}

static enum runner_outcome outcome_of(struct runner_state *runner, const struct record *record) {
    struct runner_request *request = &runner->request;
    if (record && record->run.status == HR_COMPLETED)
        return RUNNER_COMPLETED;
    if (runner->is_interrupted)
        return RUNNER_UNFINISHED;
    if (record && task_plans_retry(&request->task, record, request->room_bytes))
        return RUNNER_RETRY_MEMORY;
    return request->may_retry_fork && hit_process_limit(runner->err.bytes, runner->err.held_bytes)
               ? RUNNER_RETRY_FORK
               : RUNNER_FAILED;
}

static void explain(const struct task *task, enum runner_outcome outcome, const struct record *record) {
    const char *name = task->work.job.name;
    if (outcome == RUNNER_RETRY_FORK)
        message_print("line %zu (%s) hit the limit on processes: it will run again beside fewer tasks",
                      task->line, name);
    else if (!record)
        message_print("line %zu (%s) was lost: headroom does not know how it ended", task->line, name);
    else if (outcome == RUNNER_RETRY_MEMORY)
        message_print("line %zu (%s) was ended for memory at %s: it will run again with %s", task->line, name,
                      size_format((double)record->run.peak_bytes).text,
                      size_format(task->work.least_bytes).text);
    else if (record->run.status == HR_OOM && !record->is_memory_error)
        message_print("line %zu (%s) ran out of memory at %s, and can be given no more", task->line, name,
                      size_format((double)record->run.peak_bytes).text);
    else if (record->run.status == HR_TIMEOUT)
        message_print("line %zu (%s) ran out of time after %s", task->line, name,
                      duration_format(record->run.runtime_sec).text);
    else if (record->exit_code == 0)
        message_print("line %zu (%s) was cut short by a signal", task->line, name);
    else
        message_print("line %zu (%s) failed with status %d", task->line, name, record->exit_code);
}

static void detach_if_open(const struct task *task, const struct spool *spool) {
    char path[PATH_MAX];
    if (spool->pipe_fd < 0)
        return;
    int result = spool_detach(spool, path);
    message_print("line %zu (%s) left a process with its %s open: what that prints from now on %s %s",
                  task->line, task->work.job.name, spool->to_fd == STDOUT_FILENO ? "stdout" : "stderr",
                  result < 0 ? "is lost:" : "goes to", result < 0 ? strerror(-result) : path);
}

/* The output of an attempt that is to be repeated is dropped, so that each task's appears once. */
static int pass_output(struct runner_state *runner, enum runner_outcome outcome) {
    bool is_last = outcome == RUNNER_COMPLETED || outcome == RUNNER_FAILED;
    int out = is_last ? spool_flush(&runner->out) : runner->out.failure;
    int err = is_last || outcome == RUNNER_UNFINISHED ? spool_flush(&runner->err) : runner->err.failure;
    if (!runner->supervisor) {
        detach_if_open(&runner->request.task, &runner->out);
        detach_if_open(&runner->request.task, &runner->err);
    }
    return out < 0 ? out : err;
}

static int log_attempt(const struct runner_state *runner, enum runner_outcome outcome,
                       const struct record *record, int written) {
    enum hr_status status = written < 0 || (!record && outcome != RUNNER_UNFINISHED) ? HR_LOST
                            : outcome == RUNNER_UNFINISHED                           ? HR_CANCELLED
                                                                                     : record->run.status;
    bool is_finished = record && (outcome == RUNNER_COMPLETED || outcome == RUNNER_FAILED);
    AUTO_JSON json_t *entry =
        log_entry_create(&runner->request.task, hr_status_name(status), is_finished, record);
    if (written < 0)
        json_object_set_new(entry, "reason",
                            json_sprintf("its output could not be written: %s", strerror(-written)));
    return log_append(runner->log_fd, entry);
}

/* The log comes after the output, so a kill between the two repeats a task's output and never loses it. */
static struct runner_reply finish_attempt(struct runner_state *runner, const struct record *record) {
    const struct task *task = &runner->request.task;
    enum runner_outcome outcome = outcome_of(runner, record);
    console_lock(&runner->console);
    int written = pass_output(runner, outcome);
    outcome = written < 0 ? RUNNER_UNFINISHED : outcome;
    int logged = log_attempt(runner, outcome, record, written);
    if (outcome != RUNNER_COMPLETED && outcome != RUNNER_UNFINISHED)
        explain(task, outcome, record);
    if ((written < 0 && written != -EPIPE) || logged < 0)
        message_print("cannot write the %s of line %zu: %s", logged < 0 ? "log" : "output", task->line,
                      strerror(logged < 0 ? -logged : -written));
    console_unlock(&runner->console);
    return (struct runner_reply){logged < 0 ? RUNNER_UNFINISHED : outcome, written < 0 || logged < 0,
                                 record ? runner->report->record_bytes : 0};
}

static struct runner_reply run_attempt(struct runner_state *runner) {
    struct supervisor_report *report = runner->report;
    struct unpacked unpacked;
    int result = supervise_task(runner);
    if (result == -EAGAIN && runner->request.may_retry_fork)
        return (struct runner_reply){RUNNER_RETRY_FORK};
    if (result < 0) {
        console_print(&runner->console, "cannot start line %zu: %s", runner->request.task.line,
                      strerror(-result));
        return (struct runner_reply){RUNNER_UNFINISHED, true};
    }
    bool has_record = report->record_bytes > 0 &&
                      record_unpack(&(struct packed){report->record, report->record_bytes}, &unpacked) == 0;
    return finish_attempt(runner, has_record ? &unpacked.record : NULL);
}

/* Returns false if a signal asks the idle runner to end. */
static bool await_request(const struct runner_state *runner) {
    struct pollfd sources[] = {{runner->signal_fd, POLLIN}, {runner->channel, POLLIN}};
    while (poll(sources, COUNT_OF(sources), -1) > 0 && sources[0].revents) {
        struct signalfd_siginfo info;
        if (read(runner->signal_fd, &info, sizeof info) != sizeof info || info.ssi_signo != SIGCHLD)
            return false;
    }
    return true;
}

static bool run_next(struct runner_state *runner) {
    runner->has_ended = runner->is_interrupted = runner->wants_terminal = runner->has_terminal = false;
    AUTO_FREE char *texts =
        await_request(runner) ? runner_request_receive(runner->channel, &runner->request) : NULL;
    if (!texts)
        return false;
    struct runner_reply reply = run_attempt(runner);
    runner->out.is_direct = runner->err.is_direct = false;
    if (!runner->supervisor || (reply.outcome != RUNNER_COMPLETED && reply.outcome != RUNNER_FAILED))
        end_supervisor(runner);
    return file_write_all(runner->channel, &reply, sizeof reply) == 0 &&
           file_write_all(runner->channel, runner->report->record, reply.record_bytes) == 0;
}

static int set_up(struct runner_state *runner, const char *setup, const struct job_config *config) {
    runner->config = config;
    runner->supervisor_channel = runner->out.pipe_fd = runner->out.file_fd = runner->err.pipe_fd =
        runner->err.file_fd = -1;
    int has_bar;
    if (sscanf(setup, "%9d,%9d,%9d,%1d", &runner->channel, &runner->console.lock_fd, &runner->log_fd,
               &has_bar) != 4)
        return -EINVAL;
    runner->console.has_bar = has_bar;
    sigset_t awaited = signal_set((int[]){SIGCHLD, SIGTERM, RUNNER_FORCE_SIGNAL, 0});
    hierarchy_find(getpid(), &runner->cgroups);
    sweep_cgroups(runner);
    runner->report =
        mmap(NULL, sizeof *runner->report, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    AUTO_CLOSE int null_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
    return runner->report == MAP_FAILED || dup2(null_fd, STDIN_FILENO) < 0 ||
                   fcntl(runner->channel, F_GETFD) < 0 ||
                   (runner->signal_fd = signalfd(-1, &awaited, SFD_CLOEXEC | SFD_NONBLOCK)) < 0
               ? -errno
               : 0;
}

int runner_main(const char *setup, const struct job_config *config) {
    AUTO_FREE struct runner_state *runner = calloc(1, sizeof *runner);
    int result = runner ? set_up(runner, setup, config) : -ENOMEM;
    if (result < 0) {
        message_print("cannot start a batch's runner: %s", strerror(-result));
        return EXIT_FAILURE;
    }
    while (run_next(runner))
        continue;
    end_supervisor(runner);
    return EXIT_SUCCESS;
}
