#include "watch/closing.h"

#include "launch/signals.h"
#include "os/clock.h"
#include "text/units.h"
#include "watch/remarks.h"
#include <string.h>

/* A scheduler's kill this close to its deadline is taken for the time limit. */
#define DEADLINE_SLACK_SEC 5.0

bool closing_is_at_deadline(const struct watch *watch) {
    return watch->deadline_sec > 0 && clock_monotonic_sec() > watch->deadline_sec - DEADLINE_SLACK_SEC;
}

static const char *last_reason(const struct record *record, const char *kind) {
    for (size_t i = record->event_count; i-- > 0;)
        if (strcmp(record->events[i].kind, kind) == 0)
            return record->events[i].reason;
    return "out of memory";
}

static struct line line_for_verdict(const struct watch *watch, const struct record *record) {
    const struct ceiling *time = &watch->terms.time;
    struct phrase runtime = duration_format(record->run.runtime_sec);
    struct line line = {""};
    if (record->run.status == HR_OOM)
        line_add(&line, "%s;", last_reason(record, "oom"));
    else if (record->run.status == HR_TIMEOUT && time->value == 0)
        line_add(&line, "out of time after %s;", runtime.text);
    else if (record->run.status == HR_TIMEOUT)
        line_add(&line, "out of time after %s: needed more than the %s of %s;", runtime.text,
                 duration_format(time->value).text, time->source);
    else if (record->run.status == HR_LOST)
        line_add(&line, "lost sight of the job after %s,", runtime.text);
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

void closing_tell(struct watch *watch, const struct record *record) {
    enum hr_status status = record->run.status;
    bool hit_limit = status == HR_OOM || status == HR_TIMEOUT;
    struct line line = line_for_verdict(watch, record);
    /* A run that failed or was cut short for other reasons does not show what the job needs. */
    if (hit_limit || status == HR_COMPLETED) {
        struct hr_request request = hr_tracker_advise(watch->tracker, &record->run);
        request.cpus = 0;
        /* Grid Engine multiplies a request by the job's slots. */
        if (watch->terms.syntax == SYNTAX_GRID_ENGINE && record->run.job.cpus > 1)
            request.memory_bytes = (uint64_t)((double)request.memory_bytes / record->run.job.cpus);
        line_add(&line, ". Next time: %s", request_format(watch->terms.syntax, &request).text);
    }
    journal_say(watch->journal, hit_limit ? VOLUME_ALWAYS : VOLUME_NORMAL, "%s", line.text);
}
