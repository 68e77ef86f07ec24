/* A job's end: what it means for the record, and the last line about it. */
#include "job/monitor.h"

#include "job/launch.h"
#include "text/units.h"
#include <ctype.h>
#include <headroom/requests.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/wait.h>

/* The value that the command gives the runtime's setting; 0 for none. A setting with no unit is in MiB. */
static double bytes_in_command(const struct hr_memory_error *error, const char *command) {
    static const char units[] = "kmgt";
    const char *last = NULL;
    for (const char *at = command; at && (at = strstr(at, error->setting)); at++)
        last = at + strlen(error->setting);
    if (!last || !isdigit((unsigned char)*last))
        return 0;
    char *end;
    double number = (double)strtoull(last, &end, 10);
    const char *unit = *end ? strchr(units, tolower((unsigned char)*end)) : NULL;
    return number * (unit ? pow(KIB, (double)(unit - units + 1)) : *error->setting_unit ? 1 : MIB);
}

/* A script's text is not kept. Its numbers are, each under a name that ends with its option. */
double memory_error_given_bytes(const struct hr_memory_error *error, const struct hr_job *job) {
    double bytes = error->setting ? bytes_in_command(error, job->command) : 0;
    size_t length = error->setting ? strcspn(error->setting, "=") : 0;
    for (size_t i = 0; length > 0 && i < job->extra_count; i++) {
        const char *option = strrchr(job->extra[i].key, ' ');
        if (option && strlen(option + 1) == length && strncmp(option + 1, error->setting, length) == 0)
            bytes = job->extra[i].number * (*error->setting_unit ? 1 : MIB);
    }
    return bytes;
}

/* Names what ran out, and the option to raise. */
static struct line memory_error_explain(const struct hr_memory_error *error, const struct hr_job *job) {
    double given = memory_error_given_bytes(error, job);
    struct line line = {""};
    TEXT_ADD(line.text, "%s", error->what);
    if (error->refused_bytes > 0)
        TEXT_ADD(line.text, " (%s more was refused)", size_format((double)error->refused_bytes).text);
    if (error->is_on_gpu)
        TEXT_ADD(line.text, ": use a smaller batch or model, or a GPU with more memory");
    else if (given > 0)
        TEXT_ADD(line.text, ": raise it, as with %s%.0f%s", error->setting, ceil(2 * given / MIB),
                 error->setting_unit);
    else if (error->setting)
        TEXT_ADD(line.text, ": raise it with %sSIZE", error->setting);
    else
        TEXT_ADD(line.text, ": give it more, and raise any ulimit -v or -d");
    return line;
}

/* The least memory with which the job can get further. Some schedulers limit address space by the request, so
 * a job may be refused memory far below it, and its request is then doubled. */
static double memory_error_need_bytes(const struct hr_memory_error *error, const struct hr_job *job,
                                      const struct record *record) {
    double asked_bytes = (double)record->run.job.requested_bytes * (error->setting ? 1 : 2);
    double more_bytes =
        error->setting ? 2 * memory_error_given_bytes(error, job) : (double)error->refused_bytes;
    return fmin(fmax((double)record->run.peak_bytes + more_bytes, asked_bytes), 0x1p60);
}

/* The latest sample is from before a fast climb or after the kill, so its need would mislead. */
static void note_oom(struct sampler *sampler, enum volume volume, double need_bytes, const char *shortage) {
    char reason[JOURNAL_REASON_SIZE];
    TEXT_SET(reason, "out of memory on %s after %s: needed more than %s", sampler->host,
             duration_format(sampler->sampled_sec).text, shortage);
    struct event event = sampler_event(sampler, "oom", reason);
    event.need_bytes = (uint64_t)fmax(need_bytes, (double)sampler->probe->reading.peak_bytes);
    journal_add(sampler->journal, volume, &event);
}

void verdict_note_oom(struct sampler *sampler, enum volume volume, bool at_ceiling, const char *sequel) {
    const struct reading *reading = &sampler->probe->reading;
    const struct ceiling *ceiling = &sampler->effective.of[HR_MEMORY].least;
    struct line line = {""};
    /* Only the kernel's counter can have seen a fast climb. */
    sampler->hit_ceiling |=
        at_ceiling || (double)MAX(reading->peak_bytes, reading->kernel_peak_bytes) >= 0.8 * ceiling->value;
    sampler->saw_oom = true;
    if (!sampler->hit_ceiling)
        TEXT_ADD(line.text, "%s, and others used the rest of ",
                 size_format((double)reading->peak_bytes).text);
    TEXT_ADD(line.text, "%s", message_for_limit(&sampler->effective, HR_MEMORY, ceiling->value).text);
    if (reading->shmem_bytes > reading->peak_bytes / 10)
        TEXT_ADD(line.text, " (%s in shared memory or tmpfs, such as /dev/shm)",
                 size_format((double)reading->shmem_bytes).text);
    TEXT_ADD(line.text, "%s", sequel);
    note_oom(sampler, volume, sampler->hit_ceiling ? ceiling->value : 0, line.text);
}

static enum hr_status judge(const struct sampler *sampler, const struct outcome *outcome, bool met_deadline,
                            const struct record *record) {
    int signal = record->exit_signal;
    bool was_ended = outcome->was_asked_to_end || signal == SIGTERM || signal == SIGINT || signal == SIGHUP ||
                     signal == SIGKILL;
    bool succeeded = outcome->has_status ? outcome->status == HR_COMPLETED
                                         : record->has_exit_code && record->exit_code == 0;
    /* A script may run on after one of its steps was killed on some node. */
    if (sampler->saw_oom && (!succeeded || record->part.count > 0) && !outcome->is_enforced)
        return HR_OOM;
    if (outcome->has_status)
        return outcome->status;
    if (met_deadline && (was_ended || !record->has_exit_code))
        return HR_TIMEOUT;
    return was_ended ? HR_CANCELLED : record->exit_code == 0 ? HR_COMPLETED : HR_FAILED;
}

/* Looks for a runtime's out-of-memory error in the job's output. A job that succeeded may have caught the
 * error, so this counts only if the job failed or its status is unknown. */
static bool note_memory_error(struct sampler *sampler, const struct outcome *outcome, enum hr_status status) {
    bool may_have_failed =
        status == HR_FAILED || (status == HR_COMPLETED && !outcome->has_status && !outcome->has_wait_status);
    if (!may_have_failed || !output_probe_find_error(&sampler->output, &sampler->memory_error))
        return false;
    note_oom(sampler, VOLUME_SILENT, 0,
             memory_error_explain(&sampler->memory_error, sampler->journal->job).text);
    return true;
}

static void record_verdict(struct sampler *sampler, const struct outcome *outcome, bool met_deadline,
                           struct record *record) {
    int wait_status = outcome->has_wait_status ? outcome->wait_status : 0;
    record->has_exit_code = outcome->has_wait_status;
    record->exit_signal = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0;
    record->exit_code = record->exit_signal ? 128 + record->exit_signal : WEXITSTATUS(wait_status);
    enum hr_status status = judge(sampler, outcome, met_deadline, record);
    if (status == HR_OOM && !sampler->saw_oom)
        verdict_note_oom(sampler, VOLUME_SILENT, true, "");
    record->is_memory_error = note_memory_error(sampler, outcome, status);
    sampler_record(sampler, record);
    record->run.status = record->is_memory_error ? HR_OOM : status;
    if (outcome->is_enforced)
        record->exit_code = status == HR_TIMEOUT ? EXIT_TIMEOUT : EXIT_OOM;
    /* The job reached its ceiling, even if no sample saw it there. */
    if (status == HR_OOM && sampler->hit_ceiling && record->run.peak_bytes < record->limits.ceiling_bytes) {
        record->run.peak_bytes = record->limits.ceiling_bytes;
        record->peak_is_estimate = false;
    }
}

void monitor_judge(struct monitor *monitor, const struct outcome *outcome) {
    struct outcome known = *outcome;
    if (!known.has_wait_status) {
        known.wait_status = monitor->presence.wait_status;
        known.has_wait_status = known.wait_status != 0;
    }
    monitor_stop(monitor);
    history_worker_settle(monitor->worker);
    record_verdict(&monitor->sampler, &known, monitor->met_deadline, &monitor->record);
    if (monitor->plan.description)
        outputs_note(monitor->plan.description, &monitor->record, &monitor->outputs);
    history_worker_conceal(monitor->worker, &monitor->record);
    struct hr_run *run = &monitor->record.run;
    double nodes = MIN(hr_job_number(&run->job, HR_ATTR_NODES), INT32_MAX);
    if (monitor->record.part.count == 0 && nodes > 1)
        run->missing_count = (run->node_count = (uint32_t)nodes) - 1;
}

static const char *last_reason(const struct record *record, const char *kind) {
    for (size_t i = record->event_count; i-- > 0;)
        if (strcmp(record->events[i].kind, kind) == 0)
            return record->events[i].reason;
    return "out of memory";
}

static struct line line_for_verdict(const struct sampler *sampler, const struct record *record) {
    const struct ceiling *time = &sampler->effective.of[HR_TIME].least;
    struct phrase runtime = duration_format(record->run.runtime_sec);
    struct line line = {""};
    if (record->run.status == HR_OOM)
        TEXT_ADD(line.text, "%s;", last_reason(record, "oom"));
    else if (record->run.status == HR_TIMEOUT && time->value == 0)
        TEXT_ADD(line.text, "out of time after %s;", runtime.text);
    else if (record->run.status == HR_TIMEOUT)
        TEXT_ADD(line.text, "out of time after %s: needed more than %s;", runtime.text,
                 message_for_limit(&sampler->effective, HR_TIME, time->value).text);
    else if (record->run.status == HR_LOST)
        TEXT_ADD(line.text, "lost sight of the job after %s,", runtime.text);
    else if (record->exit_signal)
        TEXT_ADD(line.text, "ended by SIG%s after %s,", signal_name(record->exit_signal), runtime.text);
    else if (record->exit_code)
        TEXT_ADD(line.text, "failed with status %d after %s,", record->exit_code, runtime.text);
    else
        TEXT_ADD(line.text, "%s %s,", record->run.status == HR_CANCELLED ? "interrupted after" : "done in",
                 runtime.text);
    TEXT_ADD(line.text, " %s", message_for_usage(record).text);
    const struct hr_run *run = &record->run;
    bool is_prefix = run->job.command && !sampler->is_one_of_several;
    if (run->missing_count > 0)
        TEXT_ADD(line.text,
                 "; %u of the job's %u nodes went unseen, so these are lower bounds and there is no advice%s",
                 run->missing_count, run->node_count,
                 is_prefix && sampler->effective.form.syntax == SYNTAX_SLURM
                     ? ". 'srun headroom run' sees them all"
                     : "");
    else if (record->left_work)
        TEXT_ADD(line.text, "; its work in the background is not counted, so there is no advice");
    else if (run->node_count > 1)
        TEXT_ADD(line.text, "; %s was the fullest of %u nodes", run->host, run->node_count);
    return line;
}

/* A run that ended with its runtime's memory error does not show how long the job takes. If the error was on
 * a GPU, it does not show how much memory the job needs either. */
static struct hr_request request_after(struct sampler *sampler, const struct record *record) {
    struct hr_request request = hr_tracker_recommend(sampler->tracker, &record->run);
    if (!record->is_memory_error)
        return request;
    double need_bytes = memory_error_need_bytes(&sampler->memory_error, sampler->journal->job, record);
    return (struct hr_request){
        sampler->memory_error.is_on_gpu ? 0 : MAX(request.memory_bytes, (uint64_t)need_bytes)};
}

static void tell_verdict(struct sampler *sampler, const struct record *record) {
    enum hr_status status = record->run.status;
    bool hit_limit = status == HR_OOM || status == HR_TIMEOUT;
    enum volume volume = hit_limit ? VOLUME_ALWAYS : VOLUME_NORMAL;
    if (!journal_shows(sampler->journal, volume))
        return;
    struct line line = line_for_verdict(sampler, record);
    /* A run that failed or was cut short for other reasons does not show what the job needs. */
    if ((hit_limit || status == HR_COMPLETED) && record->run.missing_count == 0 && !record->left_work) {
        struct hr_request request = request_after(sampler, record);
        struct advice advice = advice_make(&sampler->effective, &request);
        TEXT_ADD(line.text, "%s%s%s", advice.caveat, *advice.options ? ". Next time: " : "", advice.options);
    }
    journal_say(sampler->journal, volume, "%s", line.text);
}

static int tell_merged(const struct record *record, void *context) {
    struct monitor *monitor = context;
    if (monitor->plan.is_other_node) {
        monitor->sampler.effective.of[HR_TIME].batch = record->limits.ceiling_sec;
        sampler_update_limit(&monitor->sampler, HR_TIME);
    }
    /* Memory for each CPU or GPU must be worked out for the fullest node, which may have fewer of them than
     * this one. */
    struct request_form *form = &monitor->sampler.effective.form;
    double own_bytes = (double)monitor->record.run.job.requested_bytes;
    if (form->basis != MEMORY_PER_NODE && own_bytes > 0 && record->run.job.requested_bytes > 0) {
        form->cpus *= (double)record->run.job.requested_bytes / own_bytes;
        form->gpus *= (double)record->run.job.requested_bytes / own_bytes;
    }
    tell_verdict(&monitor->sampler, record);
    return 0;
}

/* If one node ran out of memory, the job needs more whatever the others did. Otherwise advice needs all the
 * nodes. */
void monitor_tell(struct monitor *monitor) {
    struct record own = monitor->record;
    if (own.part.count > 0 && own.run.status != HR_OOM)
        own.run.missing_count = (own.run.node_count = (uint32_t)own.part.count) - 1;
    if (!monitor->merged.bytes || packed_visit(&monitor->merged, true, tell_merged, monitor) < 0)
        tell_verdict(&monitor->sampler, &own);
}
