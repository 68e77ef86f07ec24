/* The first process of a job that `headroom submit` watches. It is the script's parent: it passes on signals,
 * ends as the script does, and requeues an attempt that falls short. It measures nothing and holds little
 * memory, so it still works when the monitor has gone. */
#include "slurm/submit/guard.h"

#include "job/launch.h"
#include "os/cleanup.h"
#include "os/clock.h"
#include "os/descriptors.h"
#include "os/environment.h"
#include "os/file.h"
#include "slurm/obstacles.h"
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* Each request has room for this, among what it allows for the scheduler's processes. */
#define RESERVE_BYTES (8 << 20)

/* Passes Slurm's signals on to the script, which leads a process group of its own as it would without the
 * guard. Slurm sends a signal to the guard alone, to the guard's group, or to every process of the job. Two
 * idle children tell those apart, since only one of them is in the guard's group. */
struct relay {
    int signal_fd;
    struct watchdog inside, outside;
};

/* Memory that a job under a lowered limit keeps aside, in a process that the kernel kills before any other.
 * When that process dies, the kernel also kills the script's process group. So the script cannot go on past a
 * command that ran out of memory, and there is room to run scontrol in. */
struct reserve {
    pid_t pid;
    int fd; /* hangs up when the process dies; -1 while there is none */
};

/* Call this with signals blocked. The children are left out of the probe's processes. */
static void relay_start(struct relay *relay, struct probe *probe) {
    watchdog_start(&relay->inside, probe);
    if (watchdog_start(&relay->outside, probe) == 0)
        setpgid(relay->outside.pid, relay->outside.pid);
}

static void relay_stop(struct relay *relay) {
    watchdog_dismiss(&relay->inside);
    watchdog_dismiss(&relay->outside);
}

/* Takes the pending signals. `script` is 0 once it has ended. Returns whether Slurm asked the job to end.
 * slurmstepd is the guard's parent, and has the pid 0 if the job has a pid namespace of its own. */
static bool relay_pass_on(const struct relay *relay, pid_t script) {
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

/* The reserve's process. It sends a byte on `channel` once it is ready. All of its signals are blocked, as
 * the guard's are. */
static _Noreturn void hold_memory(int fd, int channel) {
    descriptors_keep_only((int[]){fd, channel}, 2);
    prctl(PR_SET_NAME, "hr-reserve");
    if (file_write(AT_FDCWD, "/proc/self/oom_score_adj", "1000") == 0 &&
        mmap(NULL, RESERVE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1,
             0) != MAP_FAILED &&
        write(channel, "", 1) == 1)
        poll(&(struct pollfd){fd}, 1, -1);
    _exit(0);
}

/* The process ends when its pipe has no reader, and the script is then left alone. */
static void reserve_release(struct reserve *reserve) {
    fd_close(&reserve->fd);
}

/* With O_ASYNC the kernel signals a pipe's owner when its last writer closes it. Nothing may be written to
 * this pipe: a write signals the owner too, and can do so after the bytes have been read. */
static void reserve_hold(struct reserve *reserve, pid_t group) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return;
    AUTO_CLOSE int channel = -1;
    *reserve = (struct reserve){channel_fork(SOCK_STREAM, &channel), ends[0]};
    if (reserve->pid == 0)
        hold_memory(ends[1], channel);
    close(ends[1]);
    if (read(channel, &(char){0}, 1) != 1 || fcntl(reserve->fd, F_SETOWN, -group) < 0 ||
        fcntl(reserve->fd, F_SETSIG, SIGKILL) < 0 || fcntl(reserve->fd, F_SETFL, O_ASYNC) < 0)
        reserve_release(reserve);
}

static bool reserve_is_lost(const struct reserve *reserve) {
    return poll(&(struct pollfd){reserve->fd}, 1, 0) == 1;
}

#define CHECK_MSEC 500
#define MONITOR_MSEC 10000
#define EXIT_WAIT_SEC 10

/* For a controller that is being restarted. */
#define REQUEUE_TRIES 12
#define REQUEUE_GAP_MSEC 10000

struct guard {
    struct start_plan plan;
    struct retry retry;
    struct launch launch;
    struct child script;
    struct probe probe; /* only to find the job's processes */
    struct relay relay;
    struct reserve reserve;
    struct script_ending ending;
    struct retry_cause overdue; /* has a reason once the job has been found out of time */
    pid_t monitor;
    int monitor_fd;
};

static bool is_lowered(const struct guard *guard, enum hr_resource resource) {
    return retry_is_lowered(&guard->retry, resource);
}

static void tell_owner(const struct guard *guard, const char *text) {
    message_print("job %s: %s", allocation_shown_id(&guard->retry.job), text);
}

static void take_signals(struct guard *guard) {
    struct outcome *outcome = &guard->ending.outcome;
    outcome->was_asked_to_end |=
        relay_pass_on(&guard->relay, outcome->has_wait_status ? 0 : guard->script.pid);
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
        if (pid == guard->script.pid) {
            outcome->has_wait_status = true;
            outcome->wait_status = status;
        }
}

static bool is_overdue(const struct guard *guard) {
    return *guard->overdue.reason && retry_is_out_of_time(&guard->retry);
}

/* Requeuing would bring back a job that was cancelled or preempted. Slurm ends a job at its time limit in the
 * same way, and that one can still be requeued until its last process has gone. */
static bool is_cancelled(struct guard *guard) {
    take_signals(guard);
    return guard->ending.outcome.was_asked_to_end && !is_overdue(guard);
}

static void requeue(struct guard *guard, const struct retry_cause *cause) {
    struct script_ending *ending = &guard->ending;
    if (cause->is_fatal) {
        reserve_release(&guard->reserve);
        probe_kill(&guard->probe);
    }
    *ending->requeue.text = '\0';
    for (int try = 0; try < (cause->is_fatal ? REQUEUE_TRIES : 1) && !guard->retry.is_over; try++) {
        poll(NULL, 0, try ? REQUEUE_GAP_MSEC : 0);
        if (!is_cancelled(guard))
            retry_requeue(&guard->retry, cause, &ending->requeue);
        else
            guard->retry.is_over = true;
    }
    if (!*ending->requeue.text || !(guard->retry.is_over || cause->is_fatal)) {
        *ending->requeue.text = '\0';
        return;
    }
    tell_owner(guard, ending->requeue.text);
    guard->retry.is_over = ending->outcome.has_status = true;
    ending->outcome.status = cause->status;
}

/* The monitor's first message has no reason, and says only that it is ready. */
static bool receive_cause(struct guard *guard, int wait_msec, struct retry_cause *cause) {
    if (guard->monitor_fd < 0 || poll(&(struct pollfd){guard->monitor_fd, POLLIN}, 1, wait_msec) != 1)
        return false;
    if (recv(guard->monitor_fd, cause, sizeof *cause, 0) == sizeof *cause)
        return *cause->reason && !guard->retry.is_over;
    fd_close(&guard->monitor_fd);
    return false;
}

static bool find_cause(struct guard *guard, struct retry_cause *cause) {
    struct retry *retry = &guard->retry;
    const struct outcome *outcome = &guard->ending.outcome;
    if (reserve_is_lost(&guard->reserve)) {
        reserve_release(&guard->reserve);
        retry->oom.count++;
    }
    if (retry_check_memory(retry, cause) || receive_cause(guard, 0, cause))
        return true;
    bool is_due = outcome->was_asked_to_end
                      ? is_overdue(guard) && !retry->is_over
                      : !outcome->has_wait_status && retry_check_time(retry, &guard->overdue);
    *cause = guard->overdue;
    return is_due;
}

static void follow_script(struct guard *guard) {
    for (bool has_ended = false; !has_ended;) {
        struct retry_cause cause;
        poll((struct pollfd[]){{guard->relay.signal_fd, POLLIN}, {guard->monitor_fd, POLLIN}}, 2,
             guard->ending.outcome.has_wait_status                        ? 0
             : is_lowered(guard, HR_MEMORY) || is_lowered(guard, HR_TIME) ? CHECK_MSEC
                                                                          : -1);
        take_signals(guard);
        has_ended = guard->ending.outcome.has_wait_status;
        if (find_cause(guard, &cause))
            requeue(guard, &cause);
    }
    reserve_release(&guard->reserve);
}

/* Slurm kills what is left of a job when its first process ends. */
static void await_record(struct guard *guard) {
    struct retry_cause cause;
    double until_sec = clock_monotonic_sec() + MONITOR_MSEC / 1000.0;
    send(guard->monitor_fd, &guard->ending, sizeof guard->ending, MSG_DONTWAIT | MSG_NOSIGNAL);
    while (guard->monitor_fd >= 0 && clock_monotonic_sec() < until_sec)
        if (receive_cause(guard, MONITOR_MSEC, &cause) && cause.is_fatal)
            requeue(guard, &cause);
}

/* A process that is still freeing its memory is no longer listed in its cgroup, so Slurm does not wait for
 * it, and then fails to remove the cgroup. After an OOM the script's processes are such processes too. */
static void await_exits(struct guard *guard) {
    relay_stop(&guard->relay);
    if (guard->reserve.pid > 0)
        reap_within(guard->reserve.pid, EXIT_WAIT_SEC);
    if (guard->monitor > 0 && guard->monitor_fd < 0)
        reap_within(guard->monitor, EXIT_WAIT_SEC);
    if (guard->retry.oom.count > 0)
        reap_within(-1, EXIT_WAIT_SEC);
}

static void start_monitor(struct guard *guard) {
    pid_t pid = guard->monitor = channel_fork(SOCK_SEQPACKET, &guard->monitor_fd);
    if (pid == 0)
        script_monitor_run(guard->monitor_fd,
                           &(struct watched_script){guard->script.pid, guard->launch.argv, &guard->plan},
                           &guard->retry, guard->reserve.fd >= 0 ? RESERVE_BYTES : 0);
    if (pid > 0)
        pid_list_add(&guard->probe.tree.excluded, pid);
    receive_cause(guard, MONITOR_MSEC, &(struct retry_cause){0});
}

/* The files that the script reads may have been written since it was submitted. */
static bool find_cause_in_script(const struct guard *guard, struct retry_cause *cause) {
    struct script_check check = {0};
    size_t length;
    if (!is_lowered(guard, HR_MEMORY) && !is_lowered(guard, HR_TIME))
        return false;
    AUTO_CLOSE int fd = open(*guard->launch.argv, O_RDONLY | O_CLOEXEC);
    AUTO_FREE char *text = script_text_read_exact(fd, &length);
    if (text)
        script_check_run(&check, text, guard->launch.argv + 1);
    for (enum hr_resource i = 0; i < TRIED_RESOURCES; i++)
        if (is_lowered(guard, i) && *check.obstacles.of[i]) {
            *cause = (struct retry_cause){HR_CANCELLED, {INFINITY, INFINITY}};
            TEXT_SET(cause->reason, "%s", check.obstacles.of[i]);
            return true;
        }
    return false;
}

/* The script sees the end time that its owner asked for, since a retry gives it all of that time. */
static int enter_script(const struct launch *launch, int channel, void *context) {
    const struct retry *retry = context;
    char end[32];
    (void)launch, (void)channel;
    TEXT_SET(end, "%.0f",
             retry->job.deadline_epoch_sec + tries_owner(&retry->tries, HR_TIME) - retry->limits[HR_TIME]);
    if (retry_is_lowered(retry, HR_TIME) && getenv("SLURM_JOB_END_TIME"))
        setenv("SLURM_JOB_END_TIME", end, true);
    start_restore_variables();
    setpgid(0, 0);
    return 0;
}

/* Only once the script has its own copy of the environment. */
static void extend_path(const char *commands) {
    AUTO_FREE char *path = NULL;
    if (asprintf(&path, "%s:%s:/usr/bin:/bin", commands, environment_or("PATH", "/bin")) > 0)
        setenv("PATH", path, true);
}

/* A job that could not be retried safely goes back to its owner's request before its script begins. */
static void check_start(struct guard *guard) {
    struct retry_cause cause;
    bool has_cause = find_cause_in_script(guard, &cause);
    extend_path(guard->plan.commands);
    retry_learn_time(&guard->retry, guard->plan.time_sec);
    if (has_cause || retry_check_cgroup(&guard->retry, &cause) || retry_check_memory(&guard->retry, &cause))
        requeue(guard, &cause);
    if (guard->ending.outcome.has_status) {
        launch_abandon(&guard->script);
        _exit(EXIT_OWN_FAILURE);
    }
    struct error notice = retry_notice(&guard->retry);
    if (*notice.text)
        tell_owner(guard, notice.text);
}

static void fork_script(struct guard *guard) {
    guard->relay.signal_fd = signals_take_over(&guard->launch);
    if (guard->relay.signal_fd >= 0 &&
        launch_fork(&guard->launch, enter_script, &guard->retry, &guard->script) == 0) {
        launch_await(&guard->script);
        return;
    }
    sigprocmask(SIG_SETMASK, &guard->launch.blocked, NULL);
    start_restore_variables();
    execv(*guard->launch.argv, guard->launch.argv);
    _exit(EXIT_CANNOT_EXECUTE);
}

static void release_script(struct guard *guard) {
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    relay_start(&guard->relay, &guard->probe);
    if (is_lowered(guard, HR_MEMORY))
        reserve_hold(&guard->reserve, guard->script.pid);
    start_monitor(guard);
    launch_release(&guard->script);
}

void guard_run(char **argv) {
    struct guard guard = {.reserve.fd = -1, .monitor_fd = -1};
    struct allocation job;
    struct error error;
    if (!(guard.launch.argv = start_resume(argv, &guard.plan)))
        _exit(*argv ? EXIT_OWN_FAILURE : 0);
    descriptors_keep_only((int[]){STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}, 3);
    descriptors_reserve_standard();
    scheduler_detect(&job);
    retry_init(&guard.retry, &guard.plan.tries, &job);
    probe_init(&guard.probe, getpid(), false);
    fork_script(&guard);
    check_start(&guard);
    release_script(&guard);
    follow_script(&guard);
    if (launch_check(&guard.launch, &guard.script, &error) < 0)
        message_print("%s", error.text);
    await_record(&guard);
    await_exits(&guard);
    int status = guard.ending.outcome.wait_status;
    if (WIFSIGNALED(status))
        signals_die_by(WTERMSIG(status));
    _exit(WEXITSTATUS(status));
}
