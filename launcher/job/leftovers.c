/* The processes that outlive a job's first one. */
#include "job/supervisor.h"

#include "job/messages.h"
#include "job/probe/soft_limits.h"
#include "os/cleanup.h"
#include "os/clock.h"
#include <math.h>
#include <sys/wait.h>

/* The far end of a pipe, such as a tee, is often just about to finish. */
#define NATURAL_END_SEC 0.5
#define LONGEST_GRACE_SEC 2.0
#define KILL_SEC 5.0
#define NAMED_PROCESSES 5

static bool has_processes(struct supervisor *supervisor) {
    supervisor_reap(supervisor);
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

/* Someone cancelled the job. A hangup does not count for a command, since `nohup` is there to outlive it. */
static bool was_interrupted(const struct supervisor *supervisor) {
    int status = supervisor->wait_status;
    bool was_killed = WIFSIGNALED(status) && WTERMSIG(status) != SIGHUP;
    return supervisor->was_asked_to_end && !supervisor->config->keeps_leftovers &&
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
    return !config->batch && supervisor_has_background_work(supervisor);
}

bool supervisor_clear_leftovers(struct supervisor *supervisor) {
    const struct enforcer *enforcer = &supervisor->enforcer;
    if (!has_processes(supervisor))
        return false;
    soft_limits_lift(&supervisor->monitor.probe);
    if (enforcer->is_ending)
        await_empty(supervisor, enforcer->kill_due_sec - clock_monotonic_sec(), false);
    else if (!was_interrupted(supervisor))
        return leave_running(supervisor);
    else if (!await_empty(supervisor, NATURAL_END_SEC, false))
        ask_to_end(supervisor);
    if (!await_empty(supervisor, KILL_SEC, true))
        tell_leftovers(supervisor, VOLUME_ALWAYS, "could not be ended");
    return false;
}
