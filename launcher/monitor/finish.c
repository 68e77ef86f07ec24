/* From an ended job to its verdict and its record. */
#include "monitor/supervisor.h"

#include "history/trace.h"
#include "monitor/verdict.h"
#include <errno.h>
#include <string.h>
#include <sys/wait.h>

static enum hr_status judge(const struct supervisor *supervisor) {
    const struct record *record = &supervisor->record;
    const struct watch *watch = &supervisor->watch;
    if (supervisor->enforcer.is_ending)
        return supervisor->enforcer.ending;
    /* No status tells of a background process that was killed. */
    bool is_unseen = supervisor->background.since_sec > 0 && !supervisor->background.saw_oom_before;
    if (supervisor->enforcer.saw_oom && (record->exit_code != 0 || is_unseen))
        return HR_OOM;
    if (supervisor->was_asked_to_end || verdict_was_ended(record))
        return verdict_is_at_deadline(watch) ? HR_TIMEOUT : HR_CANCELLED;
    return record->exit_code == 0 ? HR_COMPLETED : HR_FAILED;
}

static void complete_record(struct supervisor *supervisor) {
    struct record *record = &supervisor->record;
    const struct enforcer *enforcer = &supervisor->enforcer;
    watch_record(&supervisor->watch, record);
    verdict_take_status(record, supervisor->wait_status);
    record->run.status = judge(supervisor);
    if (enforcer->is_ending)
        record->exit_code = enforcer->ending == HR_TIMEOUT ? EXIT_TIMEOUT : EXIT_OOM;
    if (record->run.status == HR_OOM && enforcer->hit_ceiling)
        verdict_raise_peak(record);
}

void supervisor_write_json(struct supervisor *supervisor, const struct record *record) {
    if (!supervisor->json)
        return;
    bool failed = trace_write(supervisor->json, record) < 0;
    if (fclose(supervisor->json) != 0 || failed)
        journal_say(&supervisor->journal, VOLUME_ALWAYS, "cannot write %s: %s", supervisor->config->json_path,
                    strerror(errno));
    supervisor->json = NULL;
}

void supervisor_finish(struct supervisor *supervisor) {
    struct error error;
    history_worker_settle(supervisor->worker);
    complete_record(supervisor);
    bool is_spoken_for = ranks_finish(&supervisor->ranks, &supervisor->record);
    const struct job_batch *batch = supervisor->config->batch;
    if (batch)
        batch->take_record(&supervisor->record, batch->context);
    if (!is_spoken_for) {
        supervisor_write_json(supervisor, &supervisor->record);
        history_worker_store(supervisor->worker, &supervisor->record);
    }
    if (launch_check(&supervisor->launch, &supervisor->child, &error) < 0)
        journal_say(&supervisor->journal, VOLUME_ALWAYS, "%s", error.text);
    else if (!is_spoken_for || (!supervisor->ranks.rank.is_first && supervisor->record.run.status == HR_OOM))
        verdict_tell(&supervisor->watch, &supervisor->record);
}
