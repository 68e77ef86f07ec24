/* What the supervisor adds to the monitor's loop: signals, children, limits and the pool. It also deals with
 * the work that a job leaves in the background, as in `a & b &`. */
#include "job/supervisor.h"
#include "os/cleanup.h"
#include "os/clock.h"
#include "os/descriptors.h"
#include <math.h>
#include <sys/wait.h>

/* A job that ends sooner than this pays for nothing but its record. */
#define SETTLE_SEC 0.015
#define NOTICE_AFTER_SEC 10.0

/* The far end of a pipe, such as a tee, is often just about to finish. */
#define NATURAL_END_SEC 0.5
#define LONGEST_GRACE_SEC 2.0
#define KILL_SEC 5.0
#define NAMED_PROCESSES 5

/* Returns a process that still works for the job, or 0. The job's orphans become the supervisor's children.
 * One that has ended counts until it is reaped, since it may have left orphans of its own. A daemon, which is
 * a process that has left the session, does not count. */
static pid_t find_worker(const struct supervisor *supervisor, struct process_stat *stat) {
    const struct pid_list *excluded = &supervisor->monitor.probe.tree.excluded;
    CLEANUP(pid_list_free) struct pid_list children = {0};
    if (tree_caller_has_children())
        process_list_children(getpid(), &children);
    for (size_t i = 0; i < children.count; i++)
        if (!pid_list_has(excluded, children.pids[i]) && process_stat_read(children.pids[i], stat) == 0 &&
            stat->session == getsid(0))
            return children.pids[i];
    return 0;
}

static void tell_long_wait(struct supervisor *supervisor, pid_t worker, const char *name) {
    const struct job_batch *batch = supervisor->config->batch;
    char text[160];
    if (supervisor->background.is_told ||
        clock_monotonic_sec() - supervisor->background.since_sec < NOTICE_AFTER_SEC)
        return;
    supervisor->background.is_told = true;
    snprintf(text, sizeof text, "goes on in the background, so %s waits for %s (%d)",
             batch ? "the batch" : "headroom", name, worker);
    if (batch)
        batch->take_notice(text, batch->context);
    else
        journal_say(&supervisor->monitor.journal, VOLUME_NORMAL, "the job %s, to keep it under its limits",
                    text);
}

/* A cgroup's memory limit does not count, since the kernel enforces it after the supervisor has gone. */
static bool has_limit_to_enforce(const struct supervisor *supervisor) {
    const struct resource_limits *of = supervisor->monitor.sampler.effective.of;
    return of[HR_TIME].own.value > 0 ||
           (of[HR_MEMORY].own.value > 0 && supervisor->monitor.probe.control_fds[CONTROL_MEMORY] < 0);
}

/* A batch's task lasts until its background work has ended, and so does a job with a limit that only its
 * supervisor can enforce. Once the first process has ended, a background process becomes the job's `child`.
 * Daemons are not waited for. */
static void follow_background(struct supervisor *supervisor) {
    struct background *background = &supervisor->background;
    const struct job_config *config = supervisor->config;
    bool waits = !config->keeps_leftovers && (config->batch || has_limit_to_enforce(supervisor));
    if (!waits || (!supervisor->has_ended && background->since_sec == 0))
        return;
    struct process_stat stat;
    bool is_ending = supervisor->outcome.was_asked_to_end || supervisor->outcome.is_enforced;
    pid_t worker = is_ending ? 0 : find_worker(supervisor, &stat);
    if (worker && background->since_sec == 0)
        *background = (struct background){clock_monotonic_sec(), supervisor->monitor.sampler.saw_oom};
    supervisor->has_ended = !worker;
    if (!worker)
        return;
    supervisor->child.pid = supervisor->monitor.journal.job_pid = worker;
    tell_long_wait(supervisor, worker, stat.name);
}

static void follow_stop(struct supervisor *supervisor, int signal) {
    struct sampler *sampler = &supervisor->monitor.sampler;
    if (sampler->paused_since_sec > 0 || supervisor->outcome.is_enforced)
        return;
    double since_sec = clock_monotonic_sec();
    /* Other processes of the job may run on while the supervisor is stopped and cannot raise their soft
     * limits. */
    if (sampler->applies_grants)
        soft_limits_lift(&supervisor->monitor.probe);
    if (watchdog_start(&supervisor->watchdog, &supervisor->monitor.probe) < 0)
        return;
    signals_mirror_stop(signal, supervisor->child.pid, &supervisor->watchdog);
    sampler->stopped_sec += clock_monotonic_sec() - since_sec;
    sampler->due_sec = 0;
}

static void handle_child(struct supervisor *supervisor, siginfo_t *info) {
    struct monitor *monitor = &supervisor->monitor;
    bool is_job = info->si_pid == supervisor->child.pid && !supervisor->has_ended;
    if (info->si_code == CLD_EXITED || info->si_code == CLD_KILLED || info->si_code == CLD_DUMPED) {
        int status = tree_reap(&monitor->probe.tree, info->si_pid);
        /* The job's status stays that of its first process. */
        if (is_job && supervisor->background.since_sec == 0)
            supervisor->outcome.wait_status = status;
        supervisor->has_ended |= is_job;
        return;
    }
    waitid(P_PID, (id_t)info->si_pid, info, WSTOPPED | WCONTINUED | WNOHANG);
    if (!is_job)
        return;
    /* If the job is only seen to continue, the supervisor was stopped at the same moment and for as long. */
    if (info->si_pid && info->si_code == CLD_STOPPED)
        follow_stop(supervisor, info->si_status);
    else if (info->si_pid && sampler_elapsed_sec(&monitor->sampler) > monitor->unseen_stop_sec)
        monitor->sampler.stopped_sec += monitor->unseen_stop_sec;
    monitor->unseen_stop_sec = 0;
}

/* Waits for every child that has ended or stopped. */
static void reap(struct supervisor *supervisor) {
    for (;;) {
        siginfo_t info = {0};
        if (waitid(P_ALL, 0, &info, WEXITED | WSTOPPED | WCONTINUED | WNOHANG | WNOWAIT) < 0 || !info.si_pid)
            return;
        handle_child(supervisor, &info);
    }
}

static bool has_processes(struct supervisor *supervisor) {
    reap(supervisor);
    return probe_has_processes(&supervisor->monitor.probe);
}

static bool await_empty(struct supervisor *supervisor, double patience_sec, bool killing) {
    double until_sec = clock_monotonic_sec() + patience_sec, pause_sec = 0.001;
    while (has_processes(supervisor)) {
        if (clock_monotonic_sec() >= until_sec)
            return false;
        if (killing)
            probe_kill(&supervisor->monitor.probe);
        clock_sleep(pause_sec);
        pause_sec = fmin(2 * pause_sec, 0.05);
    }
    return true;
}

static void tell_leftovers(struct supervisor *supervisor, enum volume volume, const char *fate) {
    CLEANUP(pid_list_free) struct pid_list pids = {0};
    struct line names = {""};
    probe_list(&supervisor->monitor.probe, &pids);
    for (size_t i = 0; i < pids.count && i < NAMED_PROCESSES; i++) {
        struct process_stat stat = {"?"};
        process_stat_read(pids.pids[i], &stat);
        TEXT_ADD(names.text, "%s%s (%d)", i ? ", " : "", stat.name, pids.pids[i]);
    }
    if (pids.count > 0)
        sampler_note(&supervisor->monitor.sampler, volume, "leftovers", "%zu leftover process%s %s: %s%s",
                     pids.count, pids.count == 1 ? "" : "es", fate, names.text,
                     pids.count > NAMED_PROCESSES ? ", ..." : "");
}

/* Whether someone cancelled the job. A hangup does not count, since a process under `nohup` is meant to
 * outlive it. */
static bool was_interrupted(const struct supervisor *supervisor) {
    int status = supervisor->outcome.wait_status;
    bool was_killed = WIFSIGNALED(status) && WTERMSIG(status) != SIGHUP;
    return supervisor->outcome.was_asked_to_end && !supervisor->config->keeps_leftovers &&
           (was_killed || supervisor->config->batch || supervisor->background.since_sec > 0);
}

static void ask_to_end(struct supervisor *supervisor) {
    tell_leftovers(supervisor, VOLUME_ALWAYS, "ended");
    probe_signal(&supervisor->monitor.probe, SIGTERM);
    probe_signal(&supervisor->monitor.probe, SIGCONT);
    await_empty(supervisor,
                supervisor->config->grace_sec > 0 ? supervisor->config->grace_sec : LONGEST_GRACE_SEC, false);
}

static bool leave_running(struct supervisor *supervisor) {
    const struct job_config *config = supervisor->config;
    if (!config->batch && !config->keeps_leftovers && await_empty(supervisor, NATURAL_END_SEC, false))
        return false;
    tell_leftovers(supervisor, config->batch && !config->keeps_leftovers ? VOLUME_ALWAYS : VOLUME_NORMAL,
                   "left running");
    return !config->batch && find_worker(supervisor, &(struct process_stat){0});
}

bool supervisor_clear_leftovers(struct supervisor *supervisor) {
    if (!has_processes(supervisor))
        return false;
    soft_limits_lift(&supervisor->monitor.probe);
    if (supervisor->outcome.is_enforced)
        await_empty(supervisor, supervisor->kill_due_sec - clock_monotonic_sec(), false);
    else if (!was_interrupted(supervisor))
        return leave_running(supervisor);
    else if (!await_empty(supervisor, NATURAL_END_SEC, false))
        ask_to_end(supervisor);
    if (!await_empty(supervisor, KILL_SEC, true))
        tell_leftovers(supervisor, VOLUME_ALWAYS, "could not be ended");
    return false;
}

/* Does the set-up that a very short job is spared. */
static void settle(struct supervisor *supervisor) {
    struct sampler *sampler = &supervisor->monitor.sampler;
    if (placement_finish_lookup(&supervisor->placement)) {
        effective_limits_resolve(&sampler->effective, &supervisor->config->limits, &supervisor->policy,
                                 &supervisor->monitor.plan.allocation, supervisor->placement.enclosing);
        hr_tracker_set_limits(sampler->tracker, &sampler->effective.limits);
    }
    descriptors_drop_inherited();
    sampler_find_shared_limits(sampler, &supervisor->placement.outer);
    deadline_watch_memory(&supervisor->monitor.deadline, sampler, &supervisor->placement.outer);
    watchdog_start(&supervisor->watchdog, &supervisor->monitor.probe);
    supervisor->is_settled = supervisor->monitor.polls_cgroup = true;
}

static bool on_wake(struct monitor_client *client) {
    struct supervisor *supervisor = client->context;
    bool is_asked_to_end = signals_relay(supervisor->signal_fd, supervisor->child.pid, &supervisor->watchdog);
    supervisor->outcome.was_asked_to_end |= is_asked_to_end;
    reap(supervisor);
    follow_background(supervisor);
    if (is_asked_to_end || supervisor->has_ended)
        supervisor_unpause(supervisor);
    return !supervisor->has_ended;
}

static double on_sample(struct monitor_client *client) {
    struct supervisor *supervisor = client->context;
    double wait_sec = enforce_limits(supervisor);
    if (!supervisor->is_settled)
        settle(supervisor);
    return fmin(wait_sec, supervisor_follow_pool(supervisor));
}

void supervisor_loop(struct supervisor *supervisor) {
    struct monitor *monitor = &supervisor->monitor;
    monitor->sampler.due_sec = clock_monotonic_sec() + SETTLE_SEC;
    monitor->polls_cgroup = monitor->sampler.applies_grants;
    supervisor_look_at_pool(supervisor);
    monitor_run(monitor,
                &(struct monitor_client){{{supervisor->signal_fd, POLLIN}}, on_wake, on_sample, supervisor});
}
