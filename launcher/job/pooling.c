/* Does what the node's pool asks of this job: wait, pause, resume or end. */
#include "job/supervisor.h"

#include "launch/signals.h"
#include "meter/brake.h"
#include "os/cleanup.h"
#include "os/clock.h"
#include <errno.h>
#include <math.h>

/* A job that was asked to end is left running for this long, so that it can. */
#define REPRIEVE_SEC 30.0
#define IDLE_CORES 0.2

static bool join_pool(struct supervisor *supervisor) {
    struct error error;
    if (supervisor->has_tried_pool || supervisor->watch.terms.action != ACTION_ADAPT)
        return supervisor->share;
    supervisor->has_tried_pool = true;
    budget_find(&supervisor->budget, supervisor->orders->pool_bytes, &supervisor->policy,
                &supervisor->allocation, &supervisor->placement.outer);
    if (share_create(&supervisor->share, &supervisor->budget.pool, &supervisor->watch.terms.limits, &error) <
        0)
        journal_say(&supervisor->journal, VOLUME_NORMAL, "%s", error.text);
    return supervisor->share;
}

/* At the gate the job has no handlers yet, so a signal that would end it ends the wait. */
static void sleep_at_gate(struct supervisor *supervisor, double duration_sec) {
    poll(&(struct pollfd){supervisor->signal_fd, POLLIN}, 1, (int)ceil(duration_sec * 1000));
    supervisor->record.exit_signal = signals_take_fatal(supervisor->signal_fd, &supervisor->launch);
}

int supervisor_wait_for_room(struct supervisor *supervisor, struct error *error) {
    while (join_pool(supervisor) && !supervisor->record.exit_signal) {
        struct share_answer answer = share_admit(supervisor->share, supervisor->watch.tracker);
        if (answer.order == SHARE_END)
            return error_set(error, -ENOSPC, "%s", answer.reason);
        if (answer.is_news)
            journal_say(&supervisor->journal, VOLUME_NORMAL, "%s", answer.reason);
        if (answer.order != SHARE_WAIT)
            return 0;
        sleep_at_gate(supervisor, answer.again_sec);
    }
    return supervisor->record.exit_signal ? error_set(error, -EINTR, "the job was not started") : 0;
}

static void tell_guardian_of_pause(struct supervisor *supervisor) {
    CLEANUP(pid_list_free) struct pid_list pids = {0};
    if (supervisor->meter.control_fds[CONTROL_FREEZE] < 0)
        meter_list(&supervisor->meter, &pids);
    for (size_t i = 0; i < pids.count; i++)
        guardian_mind_paused(&supervisor->guardian, pids.pids[i]);
}

static void pause_job(struct supervisor *supervisor, const char *reason) {
    /* Before, in case we die pausing it; and after, for any process that it forked meanwhile. */
    tell_guardian_of_pause(supervisor);
    meter_pause(&supervisor->meter, true);
    tell_guardian_of_pause(supervisor);
    supervisor->watch.paused_since_sec = clock_monotonic_sec();
    watch_note(&supervisor->watch, VOLUME_NORMAL, "pause", "%s", reason);
}

static void resume_job(struct supervisor *supervisor, const char *reason) {
    struct watch *watch = &supervisor->watch;
    meter_pause(&supervisor->meter, false);
    guardian_mind_paused(&supervisor->guardian, 0);
    watch->stopped_sec += clock_monotonic_sec() - watch->paused_since_sec;
    watch->paused_since_sec = 0;
    if (reason)
        watch_note(watch, VOLUME_NORMAL, "resume", "%s", reason);
}

static void obey(struct supervisor *supervisor, const struct share_answer *answer) {
    bool is_paused = supervisor->watch.paused_since_sec > 0;
    bool may_pause = supervisor->guardian.pid && clock_monotonic_sec() >= supervisor->reprieve_until_sec;
    if (answer->order == SHARE_PAUSE && !is_paused && may_pause) {
        pause_job(supervisor, answer->is_news ? answer->reason : "paused again: the pool is still full");
    } else if (answer->order == SHARE_RUN && is_paused) {
        resume_job(supervisor, answer->reason);
    } else if (answer->order == SHARE_END) {
        watch_note(&supervisor->watch, VOLUME_SILENT, "evict", "ended by the pool");
        enforcer_kill_for_memory(&supervisor->enforcer, answer->reason);
        if (is_paused)
            resume_job(supervisor, NULL);
    }
}

static void limit_to_room(struct supervisor *supervisor) {
    if (supervisor->watch.is_braking && supervisor->watch.paused_since_sec == 0)
        brake_limit(&supervisor->meter, share_room_bytes(supervisor->share));
}

void supervisor_look_at_pool(struct supervisor *supervisor) {
    if (!supervisor->watch.is_braking || supervisor->meter.version != 2 || !join_pool(supervisor))
        return;
    share_look(supervisor->share);
    limit_to_room(supervisor);
}

/* A job that waits for a CPU or a disk is at work, however little CPU time it gets. One look would also catch
 * a loop that polls, so it takes two in a row. */
static double busy_cores(struct supervisor *supervisor) {
    struct meter *meter = &supervisor->meter;
    double cores = supervisor->watch.cores;
    bool looks_idle = cores < IDLE_CORES && supervisor->watch.paused_since_sec == 0;
    meter->runnable_samples = looks_idle && meter_is_runnable(meter) ? meter->runnable_samples + 1 : 0;
    return meter->runnable_samples >= 2 ? 1 : cores;
}

double supervisor_share(struct supervisor *supervisor) {
    struct watch *watch = &supervisor->watch;
    const struct reading *reading = &supervisor->meter.reading;
    if (supervisor->enforcer.is_ending || !join_pool(supervisor))
        return INFINITY;
    struct hr_sample sample = {watch->sampled_sec, reading->need_bytes, busy_cores(supervisor),
                               reading->io.read_bytes + reading->io.written_bytes};
    struct share_answer answer =
        share_update(supervisor->share, watch->tracker, &sample, &watch->forecast, &watch->grant);
    obey(supervisor, &answer);
    limit_to_room(supervisor);
    return answer.again_sec;
}

void supervisor_reprieve(struct supervisor *supervisor) {
    supervisor->reprieve_until_sec = clock_monotonic_sec() + REPRIEVE_SEC;
    if (supervisor->watch.paused_since_sec > 0)
        resume_job(supervisor, supervisor->has_ended ? NULL : "resumed, so that the job can act on a signal");
}
