/* From an ended job to its verdict and its record. */
#include "job/supervisor.h"

#include "history/trace.h"
#include "job/signals.h"
#include "os/clock.h"
#include "report/lines.h"
#include "text/units.h"
#include <errno.h>
#include <string.h>
#include <sys/wait.h>

/* A scheduler's kill this close to its deadline is taken for the time limit. */
#define DEADLINE_SLACK_SEC 5.0

static enum hr_status judge(const struct supervisor *supervisor) {
    const struct record *record = &supervisor->record;
    const struct watch *watch = &supervisor->watch;
    int signal = record->exit_signal;
    if (supervisor->enforcer.is_ending)
        return supervisor->enforcer.ending;
    if (supervisor->enforcer.saw_oom && record->exit_code != 0)
        return HR_OOM;
    if (supervisor->was_asked_to_end || signal == SIGTERM || signal == SIGINT || signal == SIGHUP ||
        signal == SIGKILL)
        return watch->deadline_sec > 0 && clock_monotonic_sec() > watch->deadline_sec - DEADLINE_SLACK_SEC
                   ? HR_TIMEOUT
                   : HR_CANCELLED;
    return record->exit_code == 0 ? HR_COMPLETED : HR_FAILED;
}

static void complete_record(struct supervisor *supervisor) {
    struct record *record = &supervisor->record;
    const struct enforcer *enforcer = &supervisor->enforcer;
    int status = supervisor->wait_status;
    watch_record(&supervisor->watch, record);
    record->progress = (struct progress){0};
    record->has_exit_code = true;
    record->exit_signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    record->exit_code = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    record->run.status = judge(supervisor);
    if (enforcer->is_ending)
        record->exit_code = enforcer->ending == HR_TIMEOUT ? EXIT_TIMEOUT : EXIT_OOM;
    /* The job reached its ceiling, even if no sample saw it there. */
    if (record->run.status == HR_OOM && enforcer->hit_ceiling &&
        record->run.peak_bytes < record->limits.ceiling_bytes) {
        record->run.peak_bytes = record->limits.ceiling_bytes;
        record->peak_is_estimate = false;
    }
}

static const char *last_reason(const struct record *record, const char *kind) {
    for (size_t i = record->event_count; i-- > 0;)
        if (strcmp(record->events[i].kind, kind) == 0)
            return record->events[i].reason;
    return "out of memory";
}

static struct line line_for_verdict(const struct supervisor *supervisor) {
    const struct record *record = &supervisor->record;
    const struct ceiling *time = &supervisor->watch.terms.time;
    struct phrase runtime = duration_format(record->run.runtime_sec);
    struct line line = {""};
    if (record->run.status == HR_OOM)
        line_add(&line, "%s;", last_reason(record, "oom"));
    else if (record->run.status == HR_TIMEOUT)
        line_add(&line, "out of time after %s: needed more than the %s of %s;", runtime.text,
                 duration_format(time->value).text, time->source);
    else if (record->exit_signal)
        line_add(&line, "ended by SIG%s after %s,", signal_name(record->exit_signal), runtime.text);
    else if (record->exit_code)
        line_add(&line, "failed with status %d after %s,", record->exit_code, runtime.text);
    else
        line_add(&line, "%s %s,", record->run.status == HR_CANCELLED ? "interrupted after" : "done in",
                 runtime.text);
    line_add(&line, " %s", line_for_usage(record).text);
    return line;
}

static void tell_verdict(struct supervisor *supervisor) {
    const struct record *record = &supervisor->record;
    enum hr_status status = record->run.status;
    bool hit_limit = status == HR_OOM || status == HR_TIMEOUT;
    struct line line = line_for_verdict(supervisor);
    /* A run that failed or was cut short for other reasons does not show what the job needs. */
    if (hit_limit || status == HR_COMPLETED) {
        struct hr_request request = hr_tracker_advise(supervisor->watch.tracker, &record->run);
        request.cpus = 0;
        line_add(&line, ". Next time: %s", request_format(supervisor->watch.terms.syntax, &request).text);
    }
    journal_say(&supervisor->journal, hit_limit ? VOLUME_ALWAYS : VOLUME_NORMAL, "%s", line.text);
}

static void write_json(struct supervisor *supervisor) {
    if (!supervisor->json)
        return;
    bool failed = trace_write(supervisor->json, &supervisor->record) < 0;
    if (fclose(supervisor->json) != 0 || failed)
        journal_say(&supervisor->journal, VOLUME_ALWAYS, "cannot write %s: %s", supervisor->orders->json_path,
                    strerror(errno));
    supervisor->json = NULL;
}

void supervisor_finish(struct supervisor *supervisor) {
    struct error error;
    archive_settle(supervisor->archive);
    complete_record(supervisor);
    write_json(supervisor);
    archive_store(supervisor->archive, &supervisor->record);
    if (launch_check(&supervisor->launch, &supervisor->child, &error) < 0)
        journal_say(&supervisor->journal, VOLUME_ALWAYS, "%s", error.text);
    else
        tell_verdict(supervisor);
}
