/* Enforces a job's limits: the signal ahead of a kill, and the kill itself. */
#include "job/supervisor.h"

#include "job/assessment.h"
#include "os/clock.h"
#include "text/signal_names.h"
#include <math.h>
#include <sys/wait.h>

#define DEFAULT_GRACE_SEC 10.0
#define DEFAULT_LEAD_SEC 60.0
#define KILL_RETRY_SEC 0.2

static double enforcer_grace_sec(const struct enforcer *enforcer) {
    return enforcer->config->grace_sec > 0 ? enforcer->config->grace_sec : DEFAULT_GRACE_SEC;
}

static void end_after(struct enforcer *enforcer, enum hr_status status, double grace_sec) {
    double due_sec = clock_monotonic_sec() + grace_sec;
    enforcer->kill_due_sec = enforcer->is_ending ? fmin(due_sec, enforcer->kill_due_sec) : due_sec;
    if (!enforcer->is_ending)
        enforcer->ending = status;
    enforcer->is_ending = true;
}

static void enforcer_end(struct enforcer *enforcer, enum hr_status status) {
    end_after(enforcer, status, enforcer_grace_sec(enforcer));
    probe_signal(enforcer->sampler->probe, SIGTERM);
    probe_pause(enforcer->sampler->probe, false);
}

void enforcer_kill_for_memory(struct enforcer *enforcer, const char *reason) {
    probe_kill(enforcer->sampler->probe);
    end_after(enforcer, HR_OOM, 0);
    enforcer->sampler->saw_oom = true;
    sampler_note(enforcer->sampler, VOLUME_SILENT, "oom", "%s", reason);
}

/* If the job ends here the event is only recorded, since the closing line says the same and adds advice. */
static void tell_oom(struct enforcer *enforcer, bool goes_on) {
    const struct effective_limits *effective = &enforcer->sampler->effective;
    verdict_note_oom(enforcer->sampler, goes_on ? VOLUME_NORMAL : VOLUME_SILENT,
                     effective->of[HR_MEMORY].least.value == effective->of[HR_MEMORY].own.value,
                     goes_on ? ". One process was killed; the job goes on" : "");
}

static void check_memory(struct enforcer *enforcer) {
    struct sampler *sampler = enforcer->sampler;
    const struct reading *reading = &sampler->probe->reading;
    double ceiling_bytes = sampler->effective.of[HR_MEMORY].own.value;
    bool over = sampler->probe->control_fds[CONTROL_MEMORY] < 0 && ceiling_bytes > 0 &&
                (double)reading->need_bytes > ceiling_bytes;
    if ((!over && reading->oom_kills == enforcer->oom_kills_told) ||
        (enforcer->is_ending && enforcer->sampler->saw_oom))
        return;
    enforcer->oom_kills_told = reading->oom_kills;
    if (enforcer->kills_on_oom) {
        probe_kill(sampler->probe);
        end_after(enforcer, HR_OOM, 0);
    } else if (over && reading->largest > 0) {
        kill(reading->largest, SIGKILL);
    }
    tell_oom(enforcer, !enforcer->kills_on_oom);
}

static double check_time(struct enforcer *enforcer, double elapsed_sec) {
    struct sampler *sampler = enforcer->sampler;
    const struct ceiling *own = &sampler->effective.of[HR_TIME].own;
    if (enforcer->is_ending)
        return INFINITY;
    if (own->value > 0 && elapsed_sec >= own->value) {
        enforcer_end(enforcer, HR_TIMEOUT);
        sampler_note(sampler, VOLUME_NORMAL, "timeout",
                     "reached the %s of %s: sent TERM, and KILL follows in %s",
                     duration_format(own->value).text, own->source,
                     duration_format(enforcer_grace_sec(enforcer)).text);
    } else if (sampler->effective.on_overrun == OVERRUN_KILL && own->value > 0 &&
               own->value == sampler->effective.of[HR_TIME].least.value &&
               sampler_is_sure_of_warning(sampler, HR_TIME) &&
               sampler->forecast.time_risk.chance >= OVERRUN_CERTAIN_CHANCE) {
        enforcer_end(enforcer, HR_TIMEOUT);
        sampler_note(sampler, VOLUME_ALWAYS, "kill",
                     "ended early by policy: all but certain to pass the %s of %s",
                     duration_format(own->value).text, own->source);
    }
    return own->value > 0 && !enforcer->is_ending ? own->value - elapsed_sec : INFINITY;
}

static void give_lead(struct enforcer *enforcer, enum hr_resource resource, double left_sec) {
    const struct job_config *config = enforcer->config;
    struct line line = {""};
    TEXT_ADD(line.text, "about %s until the job runs out of %s", duration_format(fmax(left_sec, 0)).text,
             hr_resource_describe(resource)->noun);
    if (config->lead_signal) {
        kill(enforcer->job, config->lead_signal);
        TEXT_ADD(line.text, ": sent %s", signal_name(config->lead_signal));
    }
    if (config->lead_command)
        journal_run_command(enforcer->sampler->journal, config->lead_command,
                            &(struct event){.kind = "signal", .reason = line.text});
    sampler_note(enforcer->sampler, VOLUME_NORMAL, "signal", "%s", line.text);
    enforcer->lead_given[resource] = true;
}

/* If the lead is longer than the run, the signal still waits until the job has had time to set its handler.
 */
double enforce_lead_at_sec(const struct job_config *config, double kill_sec) {
    return fmax(kill_sec - (config->lead_sec > 0 ? config->lead_sec : DEFAULT_LEAD_SEC), kill_sec / 4);
}

static double check_lead(struct enforcer *enforcer, enum hr_resource resource, double elapsed_sec) {
    const struct job_config *config = enforcer->config;
    const struct sampler *sampler = enforcer->sampler;
    double forecast_sec =
        sampler->is_warned[resource] ? hr_forecast_risk(&sampler->forecast, resource).at_sec : 0;
    /* The moment at which time runs out is known. For any other resource it is a forecast. */
    double kill_sec = resource == HR_TIME ? sampler->effective.of[HR_TIME].least.value : forecast_sec;
    if (!(config->lead_signal || config->lead_command) || enforcer->lead_given[resource] ||
        enforcer->is_ending || kill_sec == 0)
        return INFINITY;
    double wait_sec = enforce_lead_at_sec(config, kill_sec) - elapsed_sec;
    if (wait_sec > 0)
        return wait_sec;
    give_lead(enforcer, resource, kill_sec - elapsed_sec);
    return INFINITY;
}

static double check_kill(struct enforcer *enforcer) {
    double wait_sec = enforcer->is_ending ? enforcer->kill_due_sec - clock_monotonic_sec() : INFINITY;
    if (wait_sec > 0)
        return wait_sec;
    probe_kill(enforcer->sampler->probe);
    return KILL_RETRY_SEC;
}

double enforcer_check(struct enforcer *enforcer) {
    double elapsed_sec = sampler_elapsed_sec(enforcer->sampler);
    check_memory(enforcer);
    double wait_sec = INFINITY;
    for (enum hr_resource resource = 0; resource < HR_RESOURCE_COUNT; resource++)
        if (hr_resource_describe(resource)->ceiling_ends_job)
            wait_sec = fmin(wait_sec, check_lead(enforcer, resource, elapsed_sec));
    wait_sec = fmin(wait_sec, check_time(enforcer, elapsed_sec));
    return fmin(wait_sec, check_kill(enforcer));
}

void enforcer_review(struct enforcer *enforcer, int wait_status) {
    const struct probe *probe = enforcer->sampler->probe;
    bool was_killed =
        WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) == SIGKILL : WEXITSTATUS(wait_status) == EXIT_OOM;
    bool is_new = probe->scope == SCOPE_TREE ? was_killed && !enforcer->is_ending &&
                                                   !enforcer->sampler->saw_oom && probe_saw_oom_nearby(probe)
                                             : probe->reading.oom_kills > enforcer->oom_kills_told;
    if (!is_new || (enforcer->is_ending && enforcer->sampler->saw_oom))
        return;
    if (enforcer->kills_on_oom)
        end_after(enforcer, HR_OOM, 0);
    tell_oom(enforcer, !enforcer->kills_on_oom && wait_status == 0);
}
