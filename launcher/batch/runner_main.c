/* A runner's own process: it runs each task that it is sent, passes the output on whole, logs the outcome and
 * replies. */
#include "batch/runner.h"

#include "batch/attempt.h"
#include "batch/log.h"
#include "batch/process_limit.h"
#include "history/pack.h"
#include "os/file.h"
#include "text/units.h"
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/signalfd.h>

static enum runner_outcome outcome_of(struct task_attempt *attempt, const struct record *record) {
    struct runner_request *request = &attempt->request;
    if (record && record->run.status == HR_COMPLETED)
        return RUNNER_COMPLETED;
    if (attempt->is_interrupted)
        return RUNNER_UNFINISHED;
    if (record && runner_plans_retry(&request->task.work, record, request->room_bytes))
        return RUNNER_RETRY_MEMORY;
    return request->may_retry_fork &&
                   process_limit_was_hit(attempt->runner->err.bytes, attempt->runner->err.held_bytes)
               ? RUNNER_RETRY_FORK
               : RUNNER_FAILED;
}

static void explain(const struct task *task, enum runner_outcome outcome, const struct record *record) {
    const char *name = task->work.job.name;
    if (outcome == RUNNER_RETRY_FORK)
        message_print("line %zu (%s) hit the limit on processes: it will run again beside fewer tasks",
                      task->line, name);
    else if (!record)
        message_print("line %zu (%s) was lost: its supervisor left no record", task->line, name);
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

/* The output of a try that is to be repeated is dropped, so that each task's appears once. */
static int pass_output(const struct task_attempt *attempt, enum runner_outcome outcome) {
    bool is_last = outcome == RUNNER_COMPLETED || outcome == RUNNER_FAILED;
    int out = is_last ? spool_flush(&attempt->runner->out) : attempt->runner->out.failure;
    int err = is_last || outcome == RUNNER_UNFINISHED ? spool_flush(&attempt->runner->err)
                                                      : attempt->runner->err.failure;
    if (!attempt->runner->supervisor) {
        detach_if_open(&attempt->request.task, &attempt->runner->out);
        detach_if_open(&attempt->request.task, &attempt->runner->err);
    }
    return out < 0 ? out : err;
}

static int log_try(const struct task_attempt *attempt, enum runner_outcome outcome,
                   const struct record *record, int written) {
    enum hr_status status = written < 0 || (!record && outcome != RUNNER_UNFINISHED) ? HR_LOST
                            : outcome == RUNNER_UNFINISHED                           ? HR_CANCELLED
                                                                                     : record->run.status;
    bool is_finished = record && (outcome == RUNNER_COMPLETED || outcome == RUNNER_FAILED);
    AUTO_JSON json_t *entry =
        log_entry_create(&attempt->request.task, hr_status_name(status), is_finished, record);
    if (written < 0)
        json_object_set_new(entry, "reason",
                            json_sprintf("its output could not be written: %s", strerror(-written)));
    return log_append(attempt->runner->log_fd, entry);
}

/* The log comes after the output, so a kill between the two repeats a task's output and never loses it. */
static struct runner_reply finish_attempt(struct task_attempt *attempt, const struct record *record) {
    const struct task *task = &attempt->request.task;
    enum runner_outcome outcome = outcome_of(attempt, record);
    console_lock(&attempt->runner->console);
    int written = pass_output(attempt, outcome);
    outcome = written < 0 ? RUNNER_UNFINISHED : outcome;
    int logged = log_try(attempt, outcome, record, written);
    if (outcome != RUNNER_COMPLETED && outcome != RUNNER_UNFINISHED)
        explain(task, outcome, record);
    if ((written < 0 && written != -EPIPE) || logged < 0)
        message_print("cannot write the %s of line %zu: %s", logged < 0 ? "log" : "output", task->line,
                      strerror(logged < 0 ? -logged : -written));
    console_unlock(&attempt->runner->console);
    return (struct runner_reply){logged < 0 ? RUNNER_UNFINISHED : outcome, written < 0 || logged < 0,
                                 record ? attempt->runner->report->record_bytes : 0};
}

static struct runner_reply run_attempt(struct task_attempt *attempt) {
    struct supervisor_report *report = attempt->runner->report;
    struct unpacked unpacked;
    int result = attempt_run(attempt);
    if (result == -EAGAIN && attempt->request.may_retry_fork)
        return (struct runner_reply){RUNNER_RETRY_FORK};
    if (result < 0) {
        console_print(&attempt->runner->console, "cannot start line %zu: %s", attempt->request.task.line,
                      strerror(-result));
        return (struct runner_reply){RUNNER_UNFINISHED, true};
    }
    bool has_record = report->record_bytes > 0 &&
                      record_unpack(&(struct packed){report->record, report->record_bytes}, &unpacked) == 0;
    return finish_attempt(attempt, has_record ? &unpacked.record : NULL);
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
    struct task_attempt attempt = {runner};
    AUTO_FREE char *texts =
        await_request(runner) ? runner_request_receive(runner->channel, &attempt.request) : NULL;
    if (!texts)
        return false;
    struct runner_reply reply = run_attempt(&attempt);
    runner->out.is_direct = runner->err.is_direct = false;
    if (!runner->supervisor || (reply.outcome != RUNNER_COMPLETED && reply.outcome != RUNNER_FAILED))
        attempt_end_supervisor(runner);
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
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    sigaddset(&awaited, SIGTERM);
    sigaddset(&awaited, RUNNER_FORCE_SIGNAL);
    hierarchy_find(getpid(), &runner->cgroups);
    attempt_sweep(runner);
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
    attempt_end_supervisor(runner);
    return EXIT_SUCCESS;
}
