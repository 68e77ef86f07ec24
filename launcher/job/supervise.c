/* What the supervisor adds to the monitor's loop: signals, children, ceilings and the pool. */
#include "job/supervisor.h"

#include "job/probe/soft_limits.h"
#include "job/signals.h"
#include "os/cleanup.h"
#include "os/clock.h"
#include "os/descriptors.h"
#include <math.h>
#include <sys/wait.h>

/* A job that ends sooner than this pays for nothing but its record. */
#define SETTLE_SEC 0.015

static void follow_stop(struct supervisor *supervisor, int signal) {
    struct sampler *sampler = &supervisor->monitor.sampler;
    if (sampler->paused_since_sec > 0 || supervisor->enforcer.is_ending)
        return;
    double since_sec = clock_monotonic_sec();
    /* Other processes of the job may run on, with nobody awake to raise their grant. */
    if (sampler->applies_grants)
        soft_limits_lift(&supervisor->monitor.probe);
    if (watchdog_start(&supervisor->watchdog, &supervisor->monitor.probe) < 0)
        return;
    signals_mirror_stop(signal, supervisor->child.pid, &supervisor->watchdog);
    sampler->stopped_sec += clock_monotonic_sec() - since_sec;
    sampler->due_sec = 0;
}

static void handle_child(struct supervisor *supervisor, siginfo_t *info) {
    bool is_job = info->si_pid == supervisor->child.pid && !supervisor->has_ended;
    if (info->si_code == CLD_EXITED || info->si_code == CLD_KILLED || info->si_code == CLD_DUMPED) {
        int status = tree_reap(&supervisor->monitor.probe.tree, info->si_pid);
        supervisor->wait_status = is_job ? status : supervisor->wait_status;
        supervisor->has_ended |= is_job;
        return;
    }
    waitid(P_PID, (id_t)info->si_pid, info, WSTOPPED | WCONTINUED | WNOHANG);
    if (is_job && info->si_pid && info->si_code == CLD_STOPPED)
        follow_stop(supervisor, info->si_status);
    else if (is_job && info->si_pid &&
             sampler_elapsed_sec(&supervisor->monitor.sampler) > supervisor->monitor.unseen_stop_sec)
        supervisor->monitor.sampler.stopped_sec +=
            supervisor->monitor.unseen_stop_sec; /* both were stopped at once */
    if (is_job)
        supervisor->monitor.unseen_stop_sec = 0;
}

void supervisor_reap(struct supervisor *supervisor) {
    for (;;) {
        siginfo_t info = {0};
        if (waitid(P_ALL, 0, &info, WEXITED | WSTOPPED | WCONTINUED | WNOHANG | WNOWAIT) < 0 || !info.si_pid)
            return;
        handle_child(supervisor, &info);
    }
}

static void settle(struct supervisor *supervisor) {
    struct sampler *sampler = &supervisor->monitor.sampler;
    if (placement_finish_lookup(&supervisor->placement, &supervisor->monitor.probe)) {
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
    supervisor->was_asked_to_end |= is_asked_to_end;
    supervisor_reap(supervisor);
    supervisor_follow_background(supervisor);
    if (is_asked_to_end || supervisor->has_ended)
        supervisor_unpause(supervisor);
    return !supervisor->has_ended;
}

static double on_sample(struct monitor_client *client) {
    struct supervisor *supervisor = client->context;
    double wait_sec = enforcer_check(&supervisor->enforcer);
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
