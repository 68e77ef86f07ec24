/* Enforces a job's limits: the signal ahead of a kill, and the kill itself. */
#include "job/supervisor.h"

#include "job/assessment.h"
#include "os/clock.h"
#include "text/units.h"
#include <math.h>
#include <sys/wait.h>

#define DEFAULT_GRACE_SEC 10.0
#define DEFAULT_LEAD_SEC 60.0
#define KILL_RETRY_SEC 0.2

static void end_after(struct supervisor *supervisor, enum hr_status status, double grace_sec) {
    struct outcome *outcome = &supervisor->outcome;
    double due_sec = clock_monotonic_sec() + grace_sec;
    supervisor->kill_due_sec = outcome->is_enforced ? fmin(due_sec, supervisor->kill_due_sec) : due_sec;
    if (!outcome->is_enforced)
        outcome->status = status;
    outcome->has_status = outcome->is_enforced = true;
}

void enforce_kill_for_memory(struct supervisor *supervisor) {
    probe_kill(&supervisor->monitor.probe);
    end_after(supervisor, HR_OOM, 0);
}

/* Whether the job is being ended for an OOM that has been reported already. */
static bool is_ending_after_oom(const struct supervisor *supervisor) {
    return supervisor->outcome.is_enforced && supervisor->monitor.sampler.saw_oom;
}

/* If the job ends here the event is only recorded, since the closing line says the same and adds advice. */
static void tell_oom(struct sampler *sampler, bool goes_on) {
    const struct resource_limits *memory = &sampler->effective.of[HR_MEMORY];
    verdict_note_oom(sampler, goes_on ? VOLUME_NORMAL : VOLUME_SILENT,
                     memory->least.value == memory->own.value,
                     goes_on ? ". One process was killed; the job goes on" : "");
}

static void check_memory(struct supervisor *supervisor) {
    const struct probe *probe = &supervisor->monitor.probe;
    double limit_bytes = supervisor->monitor.sampler.effective.of[HR_MEMORY].own.value;
    bool is_over = probe->control_fds[CONTROL_MEMORY] < 0 && limit_bytes > 0 &&
                   (double)probe->reading.need_bytes > limit_bytes;
    if ((!is_over && probe->reading.oom_kills == supervisor->oom_kills_told) ||
        is_ending_after_oom(supervisor))
        return;
    supervisor->oom_kills_told = probe->reading.oom_kills;
    if (supervisor->kills_on_oom)
        enforce_kill_for_memory(supervisor);
    else if (is_over && probe->reading.largest > 0)
        kill(probe->reading.largest, SIGKILL);
    tell_oom(&supervisor->monitor.sampler, !supervisor->kills_on_oom);
}

static bool is_sure_to_overrun(const struct sampler *sampler) {
    const struct resource_limits *time = &sampler->effective.of[HR_TIME];
    return time->own.value == time->least.value && sampler_is_sure_of_warning(sampler, HR_TIME) &&
           sampler->forecast.time_risk.chance >= OVERRUN_CERTAIN_CHANCE;
}

static double check_time(struct supervisor *supervisor, double elapsed_sec) {
    struct sampler *sampler = &supervisor->monitor.sampler;
    const struct ceiling *own = &sampler->effective.of[HR_TIME].own;
    double grace_sec = supervisor->config->grace_sec > 0 ? supervisor->config->grace_sec : DEFAULT_GRACE_SEC;
    if (supervisor->outcome.is_enforced || own->value == 0)
        return INFINITY;
    if (elapsed_sec < own->value &&
        !(sampler->effective.on_overrun == OVERRUN_KILL && is_sure_to_overrun(sampler)))
        return own->value - elapsed_sec;
    end_after(supervisor, HR_TIMEOUT, grace_sec);
    probe_signal(sampler->probe, SIGTERM);
    probe_pause(sampler->probe, false);
    if (elapsed_sec >= own->value)
        sampler_note(sampler, VOLUME_NORMAL, "timeout",
                     "reached the %s of %s: sent TERM, and KILL follows in %s",
                     duration_format(own->value).text, own->source, duration_format(grace_sec).text);
    else
        sampler_note(sampler, VOLUME_ALWAYS, "kill",
                     "ended early by policy: all but certain to pass the %s of %s",
                     duration_format(own->value).text, own->source);
    return INFINITY;
}

static void give_lead(struct supervisor *supervisor, enum hr_resource resource, double left_sec) {
    const struct job_config *config = supervisor->config;
    struct line line = {""};
    TEXT_ADD(line.text, "about %s until the job runs out of %s", duration_format(fmax(left_sec, 0)).text,
             hr_resource_describe(resource)->noun);
    if (config->lead_signal) {
        kill(supervisor->child.pid, config->lead_signal);
        TEXT_ADD(line.text, ": sent %s", signal_name(config->lead_signal));
    }
    if (config->lead_command)
        journal_run_command(&supervisor->monitor.journal, config->lead_command,
                            &(struct event){.kind = "signal", .reason = line.text});
    sampler_note(&supervisor->monitor.sampler, VOLUME_NORMAL, "signal", "%s", line.text);
    supervisor->lead_given[resource] = true;
}

/* The signal never comes in the first quarter of the run, so that the job has time to set its handler. */
double enforce_lead_at_sec(const struct job_config *config, double kill_sec) {
    return fmax(kill_sec - (config->lead_sec > 0 ? config->lead_sec : DEFAULT_LEAD_SEC), kill_sec / 4);
}

static double check_lead(struct supervisor *supervisor, enum hr_resource resource, double elapsed_sec) {
    const struct job_config *config = supervisor->config;
    const struct sampler *sampler = &supervisor->monitor.sampler;
    double forecast_sec =
        sampler->is_warned[resource] ? hr_forecast_risk(&sampler->forecast, resource).at_sec : 0;
    /* The moment at which time runs out is known. For any other resource it is a forecast. */
    double kill_sec = resource == HR_TIME ? sampler->effective.of[HR_TIME].least.value : forecast_sec;
    if (!(config->lead_signal || config->lead_command) || supervisor->lead_given[resource] ||
        supervisor->outcome.is_enforced || kill_sec == 0)
        return INFINITY;
    double wait_sec = enforce_lead_at_sec(config, kill_sec) - elapsed_sec;
    if (wait_sec > 0)
        return wait_sec;
    give_lead(supervisor, resource, kill_sec - elapsed_sec);
    return INFINITY;
}

double enforce_limits(struct supervisor *supervisor) {
    double elapsed_sec = sampler_elapsed_sec(&supervisor->monitor.sampler), wait_sec = INFINITY;
    check_memory(supervisor);
    for (enum hr_resource resource = 0; resource < HR_RESOURCE_COUNT; resource++)
        if (hr_resource_describe(resource)->ceiling_ends_job)
            wait_sec = fmin(wait_sec, check_lead(supervisor, resource, elapsed_sec));
    wait_sec = fmin(wait_sec, check_time(supervisor, elapsed_sec));
    double kill_sec =
        supervisor->outcome.is_enforced ? supervisor->kill_due_sec - clock_monotonic_sec() : INFINITY;
    if (kill_sec <= 0)
        probe_kill(&supervisor->monitor.probe);
    return fmin(wait_sec, kill_sec > 0 ? kill_sec : KILL_RETRY_SEC);
}

/* A cgroup that holds other processes counts their OOM kills too. There a kill is the job's only if the job
 * died of KILL. */
void enforce_review(struct supervisor *supervisor) {
    const struct probe *probe = &supervisor->monitor.probe;
    int status = supervisor->outcome.wait_status;
    bool was_killed = WIFSIGNALED(status) ? WTERMSIG(status) == SIGKILL : WEXITSTATUS(status) == EXIT_OOM;
    bool is_unexplained =
        was_killed && !supervisor->outcome.is_enforced && !supervisor->monitor.sampler.saw_oom;
    bool is_new = probe->scope == SCOPE_TREE ? is_unexplained && probe_saw_oom_nearby(probe)
                                             : probe->reading.oom_kills > supervisor->oom_kills_told;
    if (!is_new || is_ending_after_oom(supervisor))
        return;
    if (supervisor->kills_on_oom)
        end_after(supervisor, HR_OOM, 0);
    tell_oom(&supervisor->monitor.sampler, !supervisor->kills_on_oom && status == 0);
}
