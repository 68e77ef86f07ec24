#include "monitor/enforce.h"

#include "monitor/messages.h"
#include "os/clock.h"
#include "scheduler/assessment.h"
#include "text/signal_names.h"
#include "text/units.h"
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
    probe_signal(enforcer->watch->probe, SIGTERM);
    probe_pause(enforcer->watch->probe, false);
}

void enforcer_kill_for_memory(struct enforcer *enforcer, const char *reason) {
    probe_kill(enforcer->watch->probe);
    end_after(enforcer, HR_OOM, 0);
    enforcer->saw_oom = true;
    watch_note(enforcer->watch, VOLUME_SILENT, "oom", "%s", reason);
}

static void tell_oom(struct enforcer *enforcer, bool goes_on) {
    struct watch *watch = enforcer->watch;
    const struct reading *reading = &watch->probe->reading;
    const struct ceiling *ceiling = &watch->effective.memory;
    struct phrase limit = size_format(ceiling->value);
    struct line line = {""};
    /* Under a ceiling of the job's own, only the kernel's counter can have seen a fast climb. */
    double seen_bytes =
        (double)(reading->peak_bytes > reading->kernel_peak_bytes ? reading->peak_bytes
                                                                  : reading->kernel_peak_bytes);
    enforcer->hit_ceiling |=
        seen_bytes >= 0.8 * ceiling->value || ceiling->value == watch->effective.own_memory.value;
    enforcer->saw_oom = true;
    TEXT_ADD(line.text, "out of memory on %s after %s: ", watch->host,
             duration_format(watch->sampled_sec).text);
    if (enforcer->hit_ceiling)
        TEXT_ADD(line.text, "needed more than the %s of %s", limit.text, ceiling->source);
    else
        TEXT_ADD(line.text, "needed more than %s, and others used the rest of the %s of %s",
                 size_format((double)reading->peak_bytes).text, limit.text, ceiling->source);
    if (reading->shmem_bytes > reading->peak_bytes / 10)
        TEXT_ADD(line.text, " (%s in shared memory or tmpfs, such as /dev/shm)",
                 size_format((double)reading->shmem_bytes).text);
    TEXT_ADD(line.text, goes_on ? ". One process was killed; the job goes on" : "");
    /* When the job ends here, the closing line says all this along with what to ask for. */
    watch_note(watch, goes_on ? VOLUME_NORMAL : VOLUME_SILENT, "oom", "%s", line.text);
}

static void check_memory(struct enforcer *enforcer) {
    struct watch *watch = enforcer->watch;
    const struct reading *reading = &watch->probe->reading;
    double ceiling_bytes = watch->effective.own_memory.value;
    bool over = watch->probe->control_fds[CONTROL_MEMORY] < 0 && ceiling_bytes > 0 &&
                (double)reading->need_bytes > ceiling_bytes;
    if ((!over && reading->oom_kills == enforcer->oom_kills_told) ||
        (enforcer->is_ending && enforcer->saw_oom))
        return;
    enforcer->oom_kills_told = reading->oom_kills;
    if (enforcer->kills_on_oom) {
        probe_kill(watch->probe);
        end_after(enforcer, HR_OOM, 0);
    } else if (over && reading->largest > 0) {
        kill(reading->largest, SIGKILL);
    }
    tell_oom(enforcer, !enforcer->kills_on_oom);
}

static double check_time(struct enforcer *enforcer, double elapsed_sec) {
    struct watch *watch = enforcer->watch;
    const struct ceiling *own = &watch->effective.own_time;
    if (enforcer->is_ending)
        return INFINITY;
    if (own->value > 0 && elapsed_sec >= own->value) {
        enforcer_end(enforcer, HR_TIMEOUT);
        watch_note(watch, VOLUME_NORMAL, "timeout", "reached the %s of %s: sent TERM, and KILL follows in %s",
                   duration_format(own->value).text, own->source,
                   duration_format(enforcer_grace_sec(enforcer)).text);
    } else if (watch->effective.on_overrun == OVERRUN_KILL && own->value > 0 &&
               own->value == watch->effective.time.value && watch->is_warned[HR_TIME] &&
               watch->forecast.time_risk.chance >= OVERRUN_CERTAIN_CHANCE) {
        enforcer_end(enforcer, HR_TIMEOUT);
        watch_note(watch, VOLUME_ALWAYS, "kill",
                   "ended early by policy: all but certain to pass the %s of %s",
                   duration_format(own->value).text, own->source);
    }
    return own->value > 0 && !enforcer->is_ending ? own->value - elapsed_sec : INFINITY;
}

static void give_lead(struct enforcer *enforcer, enum hr_resource resource, double left_sec) {
    const struct job_config *config = enforcer->config;
    struct line line = {""};
    TEXT_ADD(line.text, "about %s until the job runs out of %s", duration_format(fmax(left_sec, 0)).text,
             resource_names[resource]);
    if (config->lead_signal) {
        kill(enforcer->job, config->lead_signal);
        TEXT_ADD(line.text, ": sent %s", signal_name(config->lead_signal));
    }
    if (config->lead_command)
        journal_run_command(enforcer->watch->journal, config->lead_command,
                            &(struct event){.kind = "signal", .reason = line.text});
    watch_note(enforcer->watch, VOLUME_NORMAL, "signal", "%s", line.text);
    enforcer->lead_given[resource] = true;
}

/* A lead longer than the run must not strike before the job has had time to set its handler. */
double enforce_lead_at_sec(const struct job_config *config, double kill_sec) {
    return fmax(kill_sec - (config->lead_sec > 0 ? config->lead_sec : DEFAULT_LEAD_SEC), kill_sec / 4);
}

static double check_lead(struct enforcer *enforcer, enum hr_resource resource, double elapsed_sec) {
    const struct job_config *config = enforcer->config;
    const struct watch *watch = enforcer->watch;
    double kill_sec = resource == HR_TIME           ? watch->effective.time.value
                      : watch->is_warned[HR_MEMORY] ? watch->forecast.memory_risk.at_sec
                                                    : 0;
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
    probe_kill(enforcer->watch->probe);
    return KILL_RETRY_SEC;
}

double enforcer_check(struct enforcer *enforcer) {
    double elapsed_sec = watch_elapsed_sec(enforcer->watch);
    check_memory(enforcer);
    double wait_sec =
        fmin(check_lead(enforcer, HR_MEMORY, elapsed_sec), check_lead(enforcer, HR_TIME, elapsed_sec));
    wait_sec = fmin(wait_sec, check_time(enforcer, elapsed_sec));
    return fmin(wait_sec, check_kill(enforcer));
}

void enforcer_review(struct enforcer *enforcer, int wait_status) {
    const struct probe *probe = enforcer->watch->probe;
    bool was_killed =
        WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) == SIGKILL : WEXITSTATUS(wait_status) == EXIT_OOM;
    bool is_new = probe->scope == SCOPE_TREE ? was_killed && !enforcer->is_ending && !enforcer->saw_oom &&
                                                   probe_saw_oom_nearby(probe)
                                             : probe->reading.oom_kills > enforcer->oom_kills_told;
    if (!is_new || (enforcer->is_ending && enforcer->saw_oom))
        return;
    if (enforcer->kills_on_oom)
        end_after(enforcer, HR_OOM, 0);
    tell_oom(enforcer, !enforcer->kills_on_oom && wait_status == 0);
}
