/* Does what the node's pool asks of this job: wait, pause, resume or end. */
#include "job/supervisor.h"

#include "os/cleanup.h"
#include "os/clock.h"
#include <errno.h>
#include <math.h>

/* A job that was asked to end is left running for this long, so that it can. */
#define UNPAUSED_SEC 30.0
#define IDLE_CORES 0.2

static bool join_pool(struct supervisor *supervisor) {
    struct monitor *monitor = &supervisor->monitor;
    struct membership *membership = &supervisor->membership;
    struct error error;
    if (supervisor->has_tried_pool || monitor->sampler.effective.action != ACTION_ADAPT)
        return membership->pool;
    supervisor->has_tried_pool = true;
    pool_find_budget(&membership->budget, supervisor->config->pool_bytes, &supervisor->policy,
                     &monitor->plan.allocation, &supervisor->placement.outer);
    membership->member.joined_at = clock_monotonic_sec();
    membership->member.request_bytes = (double)monitor->sampler.effective.limits.request_bytes;
    if (pool_open(&membership->pool, &membership->budget, &error) < 0)
        journal_say(&monitor->journal, VOLUME_NORMAL, "%s", error.text);
    return membership->pool;
}

/* The job has not started and has no signal handlers, so a signal that would end it ends the wait. */
static void sleep_at_gate(struct supervisor *supervisor, double duration_sec) {
    poll(&(struct pollfd){supervisor->signal_fd, POLLIN}, 1, (int)ceil(duration_sec * 1000));
    supervisor->monitor.record.exit_signal = signals_take_fatal(supervisor->signal_fd, &supervisor->launch);
}

int supervisor_wait_for_room(struct supervisor *supervisor, struct error *error) {
    const struct sampler *sampler = &supervisor->monitor.sampler;
    while (join_pool(supervisor) && !supervisor->monitor.record.exit_signal) {
        struct pool_answer answer = membership_admit(&supervisor->membership, sampler->tracker,
                                                     sampler->effective.limits.request_cpus);
        if (answer.state == HR_MEMBER_ENDING)
            return error_set(error, -ENOSPC, "%s", answer.reason);
        if (*answer.reason)
            journal_say(&supervisor->monitor.journal, VOLUME_NORMAL, "%s", answer.reason);
        if (answer.state != HR_MEMBER_WAITING)
            return 0;
        sleep_at_gate(supervisor, answer.again_sec);
    }
    return supervisor->monitor.record.exit_signal ? error_set(error, -EINTR, "the job was not started") : 0;
}

static void tell_watchdog_of_pause(struct supervisor *supervisor) {
    CLEANUP(pid_list_free) struct pid_list pids = {0};
    if (supervisor->monitor.probe.control_fds[CONTROL_FREEZE] < 0)
        probe_list(&supervisor->monitor.probe, &pids);
    for (size_t i = 0; i < pids.count; i++)
        watchdog_note_paused(&supervisor->watchdog, pids.pids[i]);
}

static void pause_job(struct supervisor *supervisor, const char *reason) {
    /* The watchdog is told before the pause, in case the supervisor dies during it. It is told again
     * afterwards, for any process that the job forked meanwhile. */
    tell_watchdog_of_pause(supervisor);
    probe_pause(&supervisor->monitor.probe, true);
    tell_watchdog_of_pause(supervisor);
    supervisor->monitor.sampler.paused_since_sec = clock_monotonic_sec();
    sampler_note(&supervisor->monitor.sampler, VOLUME_NORMAL, "pause", "%s", reason);
}

static void resume_job(struct supervisor *supervisor, const char *reason) {
    struct sampler *sampler = &supervisor->monitor.sampler;
    probe_pause(&supervisor->monitor.probe, false);
    watchdog_note_paused(&supervisor->watchdog, 0);
    sampler->stopped_sec += clock_monotonic_sec() - sampler->paused_since_sec;
    sampler->paused_since_sec = 0;
    if (reason)
        sampler_note(sampler, VOLUME_NORMAL, "resume", "%s", reason);
}

static void act_on(struct supervisor *supervisor, const struct pool_answer *answer) {
    bool is_paused = supervisor->monitor.sampler.paused_since_sec > 0;
    bool may_pause = supervisor->watchdog.pid && clock_monotonic_sec() >= supervisor->unpaused_until_sec;
    if (answer->state == HR_MEMBER_PAUSED && !is_paused && may_pause) {
        pause_job(supervisor, *answer->reason ? answer->reason : "paused again: the pool is still full");
    } else if (answer->state == HR_MEMBER_RUNNING && is_paused) {
        resume_job(supervisor, answer->reason);
    } else if (answer->state == HR_MEMBER_ENDING) {
        sampler_note(&supervisor->monitor.sampler, VOLUME_SILENT, "evict", "ended by the pool");
        enforce_kill_for_memory(supervisor);
        supervisor->monitor.sampler.saw_oom = true;
        sampler_note(&supervisor->monitor.sampler, VOLUME_SILENT, "oom", "%s", answer->reason);
        if (is_paused)
            resume_job(supervisor, NULL);
    }
}

static void limit_to_room(struct supervisor *supervisor) {
    if (supervisor->monitor.sampler.applies_grants && supervisor->monitor.sampler.paused_since_sec == 0)
        soft_limits_set_room(&supervisor->monitor.probe, membership_room_bytes(&supervisor->membership));
}

void supervisor_look_at_pool(struct supervisor *supervisor) {
    if (!supervisor->monitor.sampler.applies_grants || supervisor->monitor.probe.version != 2 ||
        !join_pool(supervisor))
        return;
    membership_look(&supervisor->membership);
    limit_to_room(supervisor);
}

/* A job that waits for a CPU or a disk is at work, however little CPU time it gets. One look would also catch
 * a loop that polls, so it takes two in a row. */
static double busy_cores(struct supervisor *supervisor) {
    struct probe *probe = &supervisor->monitor.probe;
    double cores = supervisor->monitor.sampler.cores;
    bool looks_idle = cores < IDLE_CORES && supervisor->monitor.sampler.paused_since_sec == 0;
    probe->runnable_samples = looks_idle && probe_is_runnable(probe) ? probe->runnable_samples + 1 : 0;
    return probe->runnable_samples >= 2 ? 1 : cores;
}

double supervisor_follow_pool(struct supervisor *supervisor) {
    struct sampler *sampler = &supervisor->monitor.sampler;
    const struct reading *reading = &supervisor->monitor.probe.reading;
    if (supervisor->outcome.is_enforced || !join_pool(supervisor))
        return INFINITY;
    struct hr_sample sample = {sampler->sampled_sec, reading->need_bytes, busy_cores(supervisor),
                               reading->io.read_bytes + reading->io.written_bytes};
    struct pool_answer answer = membership_update(&supervisor->membership, sampler->tracker, &sample,
                                                  &sampler->forecast, &sampler->grant);
    act_on(supervisor, &answer);
    limit_to_room(supervisor);
    return answer.again_sec;
}

void supervisor_unpause(struct supervisor *supervisor) {
    supervisor->unpaused_until_sec = clock_monotonic_sec() + UNPAUSED_SEC;
    if (supervisor->monitor.sampler.paused_since_sec > 0)
        resume_job(supervisor, supervisor->has_ended ? NULL : "resumed, so that the job can act on a signal");
}
