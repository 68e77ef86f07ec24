#include "submit/guard.h"

#include "exec/channel.h"
#include "exec/signals.h"
#include "os/cleanup.h"
#include "os/clock.h"
#include "os/descriptors.h"
#include "os/environment.h"
#include "os/file.h"
#include "submit/script_monitor.h"
#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define MEMORY_CHECK_MSEC 500
#define TIME_CHECK_MSEC 1000
#define RECORD_MSEC 10000

/* For a controller that is being restarted. */
#define REQUEUE_TRIES 12
#define REQUEUE_GAP_MSEC 10000

struct guard {
    struct retry retry;
    struct launch launch;
    struct child script;
    struct probe probe; /* only to find the job's processes */
    struct watchdog watchdog;
    struct script_ending ending;
    int signal_fd, monitor_fd;
    void *reserve; /* given up so that scontrol can run in a cgroup that is full of tmpfs */
};

static void offer_to_oom_killer(pid_t pid) {
    char path[64];
    TEXT_SET(path, "/proc/%d/oom_score_adj", pid);
    file_write(AT_FDCWD, path, "1000");
}

static void start_monitor(struct guard *guard) {
    bool is_lowered = retry_is_lowered(&guard->retry, HR_MEMORY);
    pid_t pid = channel_fork(SOCK_SEQPACKET, &guard->monitor_fd);
    if (pid < 0)
        return;
    if (pid == 0)
        script_monitor_run(guard->monitor_fd, guard->script.pid, guard->launch.argv, &guard->retry,
                           is_lowered ? RETRY_RESERVE_BYTES : 0);
    if (is_lowered)
        offer_to_oom_killer(pid);
    pid_list_add(&guard->probe.tree.excluded, pid);
}

static void take_signals(struct guard *guard) {
    struct outcome *outcome = &guard->ending.outcome;
    if (!outcome->has_wait_status)
        outcome->was_asked_to_end |= signals_relay(guard->signal_fd, guard->script.pid, &guard->watchdog);
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
        if (pid == guard->script.pid) {
            outcome->has_wait_status = true;
            outcome->wait_status = status;
        }
}

/* Slurm sends SIGTERM to a job that is cancelled or preempted. Requeuing would bring it back. */
static bool is_cancelled(const struct guard *guard) {
    sigset_t pending;
    sigpending(&pending);
    return guard->ending.outcome.was_asked_to_end || sigismember(&pending, SIGTERM);
}

/* After an OOM the script must not go on to its next command, which would find the last one's work half done.
 */
static void requeue(struct guard *guard, const struct retry_cause *cause) {
    struct script_ending *ending = &guard->ending;
    if (is_cancelled(guard))
        return;
    if (cause->status == HR_OOM)
        probe_kill(&guard->probe);
    if (guard->reserve)
        munmap(guard->reserve, RETRY_RESERVE_BYTES);
    guard->reserve = NULL;
    for (int try = 0; try < REQUEUE_TRIES && !guard->retry.is_over && !is_cancelled(guard); try++) {
        if (retry_requeue(&guard->retry, cause, &ending->requeue) < 0 && !guard->retry.is_over)
            poll(NULL, 0, REQUEUE_GAP_MSEC);
        if (cause->status != HR_OOM)
            break;
    }
    if (!guard->retry.is_over && cause->status != HR_OOM) {
        *ending->requeue.text = '\0';
        return;
    }
    message_print("job %s: %s", guard->retry.job.job_id, ending->requeue.text);
    guard->retry.is_over = ending->outcome.has_status = true;
    ending->outcome.status = cause->status;
}

static bool receive_cause(struct guard *guard, int wait_msec, struct retry_cause *cause) {
    if (guard->monitor_fd < 0 || poll(&(struct pollfd){guard->monitor_fd, POLLIN}, 1, wait_msec) != 1)
        return false;
    if (recv(guard->monitor_fd, cause, sizeof *cause, 0) == sizeof *cause)
        return !guard->retry.is_over;
    fd_close(&guard->monitor_fd);
    return false;
}

static void follow_script(struct guard *guard) {
    struct retry *retry = &guard->retry;
    for (struct retry_cause cause; !guard->ending.outcome.has_wait_status;) {
        poll((struct pollfd[]){{guard->signal_fd, POLLIN}, {guard->monitor_fd, POLLIN}}, 2,
             retry_is_lowered(retry, HR_MEMORY) ? MEMORY_CHECK_MSEC
             : retry_is_lowered(retry, HR_TIME) ? TIME_CHECK_MSEC
                                                : -1);
        take_signals(guard);
        if (retry_check_memory(retry, &cause) ||
            (!guard->ending.outcome.has_wait_status &&
             (receive_cause(guard, 0, &cause) || retry_check_time(retry, &cause))))
            requeue(guard, &cause);
    }
}

/* Slurm kills what is left of a job when its first process ends. */
static void await_record(struct guard *guard) {
    struct retry_cause cause;
    double until_sec = clock_monotonic_sec() + RECORD_MSEC / 1000.0;
    send(guard->monitor_fd, &guard->ending, sizeof guard->ending, MSG_DONTWAIT | MSG_NOSIGNAL);
    while (guard->monitor_fd >= 0 && clock_monotonic_sec() < until_sec)
        if (receive_cause(guard, RECORD_MSEC, &cause) && cause.status == HR_OOM)
            requeue(guard, &cause);
}

static void hold_reserve(struct guard *guard) {
    void *reserve = mmap(NULL, RETRY_RESERVE_BYTES, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    guard->reserve = reserve == MAP_FAILED ? NULL : reserve;
}

/* Only once the script has its own copy of the environment. */
static void extend_path(const char *commands) {
    AUTO_FREE char *path = NULL;
    if (asprintf(&path, "%s:%s:/usr/bin:/bin", commands, environment_or("PATH", "/bin")) > 0)
        setenv("PATH", path, true);
}

static void release_script(struct guard *guard) {
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    watchdog_start(&guard->watchdog, &guard->probe);
    start_monitor(guard);
    if (retry_is_lowered(&guard->retry, HR_MEMORY)) {
        offer_to_oom_killer(guard->script.pid);
        hold_reserve(guard);
    }
    launch_await(&guard->script);
    launch_release(&guard->script);
}

void guard_run(char **argv) {
    struct guard guard = {.launch.argv = argv + 2, .monitor_fd = -1};
    struct tries tries;
    struct allocation job;
    struct retry_cause cause;
    struct error error;
    if (!argv[0] || !argv[1] || !argv[2])
        _exit(0);
    descriptors_reserve_standard();
    tries_parse(&tries, argv[0]);
    scheduler_detect(&job);
    retry_init(&guard.retry, &tries, &job, getpid());
    probe_init(&guard.probe, getpid(), false);
    guard.signal_fd = signals_take_over(&guard.launch);
    if (guard.signal_fd < 0 || launch_fork(&guard.launch, NULL, NULL, &guard.script) < 0) {
        sigprocmask(SIG_SETMASK, &guard.launch.blocked, NULL);
        execv(argv[2], argv + 2);
        _exit(EXIT_CANNOT_EXECUTE);
    }
    extend_path(argv[1]);
    if (retry_check_memory(&guard.retry, &cause)) {
        requeue(&guard, &cause);
        if (guard.retry.is_over) {
            launch_abandon(&guard.script);
            _exit(EXIT_OWN_FAILURE);
        }
    }
    release_script(&guard);
    follow_script(&guard);
    if (launch_check(&guard.launch, &guard.script, &error) < 0)
        message_print("%s", error.text);
    await_record(&guard);
    watchdog_dismiss(&guard.watchdog);
    int status = guard.ending.outcome.wait_status;
    if (WIFSIGNALED(status))
        signals_die_by(WTERMSIG(status));
    _exit(WEXITSTATUS(status));
}
