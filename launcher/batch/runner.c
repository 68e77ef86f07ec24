#include "batch/runner.h"

#include "batch/log.h"
#include "history/trace.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/process.h"
#include "text/units.h"
#include <errno.h>
#include <math.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define FORCE_SIGNAL SIGRTMIN

/* A scheduler signals every process of a job, and may reach the task a moment before its runner. */
static const struct timespec STRAGGLER_WAIT = {0, 300000000};

struct attempt {
    const struct batch *batch;
    struct runner runner;
    double room_bytes;
    int out_fd, err_fd;
    bool is_interrupted;
    int exit_status; /* the runner's own; -1 until the task is concluded */
};

static void add_amount(struct argv *argv, const char *option, double amount, const char *unit) {
    if (amount > 0)
        argv_add(argv, "--%s=%.*f%s", option, amount == floor(amount) ? 0 : 6, amount, unit);
}

static void build_command(const struct attempt *attempt, struct argv *argv) {
    const struct task *task = attempt->runner.task;
    const struct hr_limits *limits = &task->work.limits;
    argv_add_all(argv, (const char *[]){attempt->batch->program, "run", NULL});
    argv_add_all(argv, (const char *const *)attempt->batch->options.words);
    add_amount(argv, "memory", (double)limits->request_bytes, "B");
    add_amount(argv, "max-memory", (double)limits->ceiling_bytes, "B");
    add_amount(argv, "time", limits->request_sec, "s");
    add_amount(argv, "max-time", limits->ceiling_sec, "s");
    add_amount(argv, "cpus", limits->request_cpus, "");
    add_amount(argv, "max-cpus", limits->ceiling_cpus, "");
    if (task->name)
        argv_add(argv, "--name=%s", task->name);
    if (task->input)
        argv_add(argv, "--input=%s", task->input);
    argv_add(argv, "--json=/proc/%d/fd/%d", getpid(), attempt->runner.record_fd);
    argv_add_all(argv, (const char *[]){"--quiet", "-c", task->text, NULL});
}

/* On disk, not in memory, where a task's output would count against the pool. */
static int open_spool(void) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/headroom-output-XXXXXX", environment_or("TMPDIR", "/tmp"));
    int fd = mkostemp(path, O_CLOEXEC | O_APPEND);
    return fd < 0 || unlink(path) < 0 ? -errno : fd;
}

static pid_t spawn_supervisor(struct attempt *attempt) {
    if ((attempt->out_fd = open_spool()) < 0 || (attempt->err_fd = open_spool()) < 0)
        return attempt->out_fd < 0 ? attempt->out_fd : attempt->err_fd;
    CLEANUP(argv_release) struct argv argv = {0};
    build_command(attempt, &argv);
    if (argv.out_of_memory)
        return -ENOMEM;
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&files, attempt->out_fd, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&files, attempt->err_fd, STDERR_FILENO);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &attempt->batch->blocked_before);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    pid_t pid;
    int result = posix_spawn(&pid, argv.words[0], &files, &attributes, argv.words, environ);
    return result ? -result : pid;
}

/* The supervisor is spared, so that it clears up after the job and records it. */
static void kill_job(pid_t supervisor) {
    struct pid_list children = {0};
    process_list_children(supervisor, &children);
    for (size_t i = 0; i < children.count; i++)
        kill(children.pids[i], SIGKILL);
    pid_list_free(&children);
}

static void await_supervisor(struct attempt *attempt, pid_t supervisor, const sigset_t *awaited) {
    int status = 0, number;
    while (waitpid(supervisor, &status, WNOHANG) == 0) {
        if ((number = sigwaitinfo(awaited, NULL)) < 0 || number == SIGCHLD)
            continue;
        attempt->is_interrupted = true;
        number == FORCE_SIGNAL ? kill_job(supervisor) : (void)kill(supervisor, SIGTERM);
    }
    sigset_t stopping = *awaited;
    sigdelset(&stopping, SIGCHLD);
    bool was_terminated =
        WIFSIGNALED(status) ? WTERMSIG(status) == SIGTERM : WEXITSTATUS(status) == 128 + SIGTERM;
    if (!attempt->is_interrupted)
        attempt->is_interrupted =
            sigtimedwait(&stopping, NULL, was_terminated ? &STRAGGLER_WAIT : &(struct timespec){0}) > 0;
}

bool runner_plans_retry(struct hr_task *work, const struct record *record, double room_bytes) {
    if (record->limits.ceiling_bytes > 0)
        room_bytes = fmin(room_bytes, (double)record->limits.ceiling_bytes);
    return record->run.status == HR_OOM && hr_task_enlarge(work, (double)record->run.peak_bytes, room_bytes);
}

static void explain(const struct task *task, enum runner_outcome outcome, const struct record *record) {
    const char *name = task->work.job.name;
    if (!record)
        message_print("line %zu (%s) was lost: its supervisor left no record", task->line, name);
    else if (outcome == RUNNER_RETRY)
        message_print("line %zu (%s) was ended for memory at %s: it will run again with %s", task->line, name,
                      size_format((double)record->run.peak_bytes).text,
                      size_format(task->work.least_bytes).text);
    else if (record->run.status == HR_OOM)
        message_print("line %zu (%s) ran out of memory at %s, and can be given no more", task->line, name,
                      size_format((double)record->run.peak_bytes).text);
    else if (record->run.status == HR_TIMEOUT)
        message_print("line %zu (%s) ran out of time after %s", task->line, name,
                      duration_format(record->run.runtime_sec).text);
    else
        message_print("line %zu (%s) failed with status %d", task->line, name, record->exit_code);
}

static enum runner_outcome judge(const struct attempt *attempt, const struct record *record) {
    if (record && record->run.status == HR_COMPLETED)
        return RUNNER_COMPLETED;
    if (attempt->is_interrupted)
        return RUNNER_INTERRUPTED;
    return record && runner_plans_retry(&attempt->runner.task->work, record, attempt->room_bytes)
               ? RUNNER_RETRY
               : RUNNER_FAILED;
}

/* The output of a try that is to be repeated is dropped, so that each task's appears once. */
static int conclude(const struct record *record, void *context) {
    struct attempt *attempt = context;
    const struct task *task = attempt->runner.task;
    enum runner_outcome outcome = judge(attempt, record);
    enum hr_status status = outcome == RUNNER_INTERRUPTED ? HR_CANCELLED
                            : record                      ? record->run.status
                                                          : HR_LOST;
    bool is_last = outcome == RUNNER_COMPLETED || outcome == RUNNER_FAILED;
    AUTO_JSON json_t *entry = log_entry_create(task, hr_status_name(status), is_last && record, record);
    console_take(&attempt->batch->console);
    int written = is_last ? console_copy(attempt->out_fd, STDOUT_FILENO) : 0;
    if (outcome != RUNNER_RETRY)
        console_copy(attempt->err_fd, STDERR_FILENO);
    int logged = log_append(attempt->batch->log_fd, entry);
    if (outcome == RUNNER_FAILED || outcome == RUNNER_RETRY)
        explain(task, outcome, record);
    if ((written < 0 && written != -EPIPE) || logged < 0)
        message_print("cannot write the %s of line %zu: %s", logged < 0 ? "log" : "output", task->line,
                      strerror(logged < 0 ? -logged : -written));
    attempt->exit_status = (int)outcome | (written < 0 || logged < 0 ? RUNNER_BROKEN : 0);
    return 0;
}

static int see_through(struct attempt *attempt, const sigset_t *awaited) {
    setsid();
    pid_t supervisor = spawn_supervisor(attempt);
    if (supervisor < 0) {
        console_say(&attempt->batch->console, "cannot start line %zu%s: %s", attempt->runner.task->line,
                    attempt->out_fd < 0 || attempt->err_fd < 0 ? ", for lack of a file in TMPDIR" : "",
                    strerror(-supervisor));
        return RUNNER_INTERRUPTED | RUNNER_BROKEN;
    }
    await_supervisor(attempt, supervisor, awaited);
    runner_read_record(&attempt->runner, conclude, attempt);
    if (attempt->exit_status < 0)
        conclude(NULL, attempt);
    return attempt->exit_status;
}

int runner_start(struct runner *runner, const struct batch *batch, struct task *task, double room_bytes) {
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    sigaddset(&awaited, SIGTERM);
    sigaddset(&awaited, FORCE_SIGNAL);
    sigprocmask(SIG_BLOCK, &awaited, NULL);
    *runner = (struct runner){.record_fd = memfd_create("record", MFD_CLOEXEC), .task = task};
    if (runner->record_fd < 0 || (runner->pid = fork()) < 0) {
        int result = -errno;
        fd_close(&runner->record_fd);
        return result;
    }
    if (runner->pid == 0)
        _exit(see_through(&(struct attempt){batch, *runner, room_bytes, .exit_status = -1}, &awaited));
    return 0;
}

void runner_stop(const struct runner *runner, bool force) {
    kill(runner->pid, force ? FORCE_SIGNAL : SIGTERM);
}

void runner_read_record(const struct runner *runner, record_visitor *visit, void *context) {
    char path[32];
    struct error ignored;
    snprintf(path, sizeof path, "/proc/self/fd/%d", runner->record_fd);
    trace_read(path, visit, context, &ignored);
}
