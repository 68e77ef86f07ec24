/* The loop that runs while the job does. */
#include "monitor/supervisor.h"

#include "exec/signals.h"
#include "os/cleanup.h"
#include "os/clock.h"
#include "os/descriptors.h"
#include "probe/soft_limits.h"
#include <math.h>
#include <sys/syscall.h>
#include <sys/wait.h>

/* A job that ends sooner than this pays for nothing but its record. */
#define SETTLE_SEC 0.015

/* The kernel's counters can lag an event. */
#define RECHECK_SEC 0.02

/* Cache that streams against a limit makes events that call for nothing; they are then ignored for a while.
 */
#define DEAF_SEC 0.25

static void follow_stop(struct supervisor *supervisor, int signal) {
    struct watch *watch = &supervisor->watch;
    if (watch->paused_since_sec > 0 || supervisor->enforcer.is_ending)
        return;
    double since_sec = clock_monotonic_sec();
    /* Other processes of the job may run on, with nobody awake to raise their grant. */
    if (watch->applies_grants)
        soft_limits_lift(&supervisor->probe);
    if (watchdog_start(&supervisor->watchdog, &supervisor->probe) < 0)
        return;
    signals_mirror_stop(signal, supervisor->child.pid, &supervisor->watchdog);
    watch->stopped_sec += clock_monotonic_sec() - since_sec;
    watch->due_sec = 0;
}

static void take_news_of(struct supervisor *supervisor, siginfo_t *news) {
    bool is_job = news->si_pid == supervisor->child.pid && !supervisor->has_ended;
    if (news->si_code == CLD_EXITED || news->si_code == CLD_KILLED || news->si_code == CLD_DUMPED) {
        int status = tree_reap(&supervisor->probe.tree, news->si_pid);
        supervisor->wait_status = is_job ? status : supervisor->wait_status;
        supervisor->has_ended |= is_job;
        return;
    }
    waitid(P_PID, (id_t)news->si_pid, news, WSTOPPED | WCONTINUED | WNOHANG);
    if (is_job && news->si_pid && news->si_code == CLD_STOPPED)
        follow_stop(supervisor, news->si_status);
    else if (is_job && news->si_pid && watch_elapsed_sec(&supervisor->watch) > supervisor->unseen_stop_sec)
        supervisor->watch.stopped_sec += supervisor->unseen_stop_sec; /* both were stopped at once */
    supervisor->unseen_stop_sec *= !is_job;
}

void supervisor_reap(struct supervisor *supervisor) {
    for (;;) {
        siginfo_t news = {0};
        if (waitid(P_ALL, 0, &news, WEXITED | WSTOPPED | WCONTINUED | WNOHANG | WNOWAIT) < 0 || !news.si_pid)
            return;
        take_news_of(supervisor, &news);
    }
}

/* The raw call says how much of the timeout was left, and so how long we were stopped rather than asleep. */
static double poll_and_time_stop(struct pollfd *sources, size_t count, double timeout_sec) {
    long left[2] = {(long)timeout_sec, (long)((timeout_sec - floor(timeout_sec)) * 1e9)};
    double start_sec = clock_monotonic_sec();
    syscall(SYS_ppoll, sources, count, left, NULL, 0);
    double slept_sec = timeout_sec - (double)left[0] - (double)left[1] / 1e9;
    return fmax(clock_monotonic_sec() - start_sec - slept_sec, 0);
}

/* Returns whether the kernel has something to report of the job's memory. */
static bool sleep_until_news(struct supervisor *supervisor) {
    struct probe *probe = &supervisor->probe;
    double now_sec = clock_monotonic_sec(), until_sec = supervisor->watch.due_sec;
    bool is_deaf = now_sec < supervisor->deaf_until_sec;
    if (supervisor->is_settled || supervisor->watch.applies_grants)
        until_sec =
            now_sec + soft_limits_listen(probe, until_sec - now_sec, now_sec - supervisor->watch.start_sec);
    struct pollfd sources[2 + PROBE_EVENT_COUNT] = {{supervisor->signal_fd, POLLIN},
                                                    {history_worker_fd(supervisor->worker), POLLIN}};
    for (int i = 0; i < PROBE_EVENT_COUNT; i++)
        sources[2 + i] = is_deaf ? (struct pollfd){-1} : probe->events[i];
    until_sec = is_deaf ? fmin(until_sec, supervisor->deaf_until_sec) : until_sec;
    history_worker_release(supervisor->worker);
    supervisor->unseen_stop_sec =
        poll_and_time_stop(sources, COUNT_OF(sources), fmax(until_sec - clock_monotonic_sec(), 0));
    history_worker_claim(supervisor->worker);
    for (int i = 0; i < PROBE_EVENT_COUNT; i++)
        probe->events[i].revents = sources[2 + i].revents;
    bool heard = soft_limits_hear(probe, clock_monotonic_sec() < supervisor->watch.due_sec);
    if (!heard && probe->events[PROBE_EVENT_MEMORY].revents && probe->soft_limit_bytes == UNLIMITED &&
        supervisor->is_settled)
        supervisor->deaf_until_sec = clock_monotonic_sec() + DEAF_SEC;
    return heard;
}

static void settle(struct supervisor *supervisor) {
    struct watch *watch = &supervisor->watch;
    if (placement_catch_up(&supervisor->placement, &supervisor->probe)) {
        effective_limits_resolve(&watch->effective, &supervisor->config->limits, &supervisor->policy,
                                 &supervisor->allocation, supervisor->placement.enclosing);
        hr_tracker_set_limits(watch->tracker, &watch->effective.limits);
    }
    descriptors_drop_inherited();
    watch_find_shared_limits(watch, &supervisor->placement.outer);
    watchdog_start(&supervisor->watchdog, &supervisor->probe);
    supervisor->is_settled = true;
}

static void take_turn(struct supervisor *supervisor, bool heard) {
    struct watch *watch = &supervisor->watch;
    double wait_sec = deadline_follow(&supervisor->deadline, watch);
    watch_step(watch);
    if (heard && supervisor->probe.soft_limit_bytes != UNLIMITED && supervisor->probe.wake_tries == 0)
        supervisor->deaf_until_sec = clock_monotonic_sec() + DEAF_SEC;
    wait_sec = fmin(wait_sec, enforcer_check(&supervisor->enforcer));
    if (!supervisor->is_settled)
        settle(supervisor);
    wait_sec = fmin(wait_sec, supervisor_share(supervisor));
    history_worker_start_due(supervisor->worker, &supervisor->record);
    watch->due_sec =
        fmin(watch->due_sec, clock_monotonic_sec() + (heard ? fmin(wait_sec, RECHECK_SEC) : wait_sec));
}

void supervisor_loop(struct supervisor *supervisor) {
    supervisor->watch.due_sec = clock_monotonic_sec() + SETTLE_SEC;
    supervisor_look_at_pool(supervisor);
    for (;;) {
        bool heard = sleep_until_news(supervisor);
        bool is_asked_to_end =
            signals_relay(supervisor->signal_fd, supervisor->child.pid, &supervisor->watchdog);
        supervisor->was_asked_to_end |= is_asked_to_end;
        supervisor_reap(supervisor);
        supervisor_follow_background(supervisor);
        if (is_asked_to_end || supervisor->has_ended)
            supervisor_reprieve(supervisor);
        if (supervisor->has_ended)
            return;
        if ((heard || clock_monotonic_sec() >= supervisor->watch.due_sec) &&
            !watch_puts_off(&supervisor->watch))
            take_turn(supervisor, heard);
        if (history_worker_collect(supervisor->worker))
            watch_take_history(&supervisor->watch);
    }
}
