#include "monitor/verdict.h"

#include "monitor/advice.h"
#include "monitor/messages.h"
#include "os/clock.h"
#include "text/signal_names.h"
#include "text/units.h"
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

/* A scheduler's kill this close to its deadline is taken for the time limit. */
#define DEADLINE_SLACK_SEC 5.0

void verdict_take_status(struct record *record, int wait_status) {
    record->has_exit_code = true;
    record->exit_signal = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0;
    record->exit_code = record->exit_signal ? 128 + record->exit_signal : WEXITSTATUS(wait_status);
}

bool verdict_was_ended(const struct record *record) {
    int signal = record->exit_signal;
    return signal == SIGTERM || signal == SIGINT || signal == SIGHUP || signal == SIGKILL;
}

void verdict_raise_peak(struct record *record) {
    if (record->run.peak_bytes >= record->limits.ceiling_bytes)
        return;
    record->run.peak_bytes = record->limits.ceiling_bytes;
    record->peak_is_estimate = false;
}

bool verdict_is_at_deadline(const struct watch *watch) {
    return watch->deadline_sec > 0 && clock_monotonic_sec() > watch->deadline_sec - DEADLINE_SLACK_SEC;
}

static const char *last_reason(const struct record *record, const char *kind) {
    for (size_t i = record->event_count; i-- > 0;)
        if (strcmp(record->events[i].kind, kind) == 0)
            return record->events[i].reason;
    return "out of memory";
}

static struct line line_for_verdict(const struct watch *watch, const struct record *record) {
    const struct ceiling *time = &watch->effective.time;
    struct phrase runtime = duration_format(record->run.runtime_sec);
    struct line line = {""};
    if (record->run.status == HR_OOM)
        TEXT_ADD(line.text, "%s;", last_reason(record, "oom"));
    else if (record->run.status == HR_TIMEOUT && time->value == 0)
        TEXT_ADD(line.text, "out of time after %s;", runtime.text);
    else if (record->run.status == HR_TIMEOUT)
        TEXT_ADD(line.text, "out of time after %s: needed more than the %s of %s;", runtime.text,
                 duration_format(time->value).text, time->source);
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
    return line;
}

void verdict_tell(struct watch *watch, const struct record *record) {
    enum hr_status status = record->run.status;
    bool hit_limit = status == HR_OOM || status == HR_TIMEOUT;
    struct line line = line_for_verdict(watch, record);
    /* A run that failed or was cut short for other reasons does not show what the job needs. */
    if (hit_limit || status == HR_COMPLETED) {
        struct hr_request request = hr_tracker_advise(watch->tracker, &record->run);
        struct advice advice = advice_make(watch, &request);
        TEXT_ADD(line.text, "%s%s%s", advice.caveat, *advice.options ? ". Next time: " : "", advice.options);
    }
    journal_say(watch->journal, hit_limit ? VOLUME_ALWAYS : VOLUME_NORMAL, "%s", line.text);
}
