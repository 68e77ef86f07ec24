/* From an ended job to its verdict and its record. */
#include "job/supervisor.h"

#include "history/trace.h"
#include "watch/closing.h"
#include <errno.h>
#include <string.h>
#include <sys/wait.h>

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
        return closing_is_at_deadline(watch) ? HR_TIMEOUT : HR_CANCELLED;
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
    bool is_spoken_for = crew_finish(&supervisor->crew, &supervisor->record);
    if (!is_spoken_for) {
        write_json(supervisor);
        archive_store(supervisor->archive, &supervisor->record);
    }
    if (launch_check(&supervisor->launch, &supervisor->child, &error) < 0)
        journal_say(&supervisor->journal, VOLUME_ALWAYS, "%s", error.text);
    else if (!is_spoken_for || (!supervisor->crew.rank.is_first && supervisor->record.run.status == HR_OOM))
        closing_tell(&supervisor->watch, &supervisor->record);
}
