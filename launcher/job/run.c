/* A job's whole life, in order. */
#include "job/supervisor.h"

#include "job/signals.h"
#include "os/cleanup.h"
#include <malloc.h>

static struct outcome find_outcome(const struct supervisor *supervisor) {
    const struct enforcer *enforcer = &supervisor->enforcer;
    /* No status tells of a background process that was killed. */
    bool is_unseen_oom = supervisor->monitor.sampler.saw_oom && supervisor->background.since_sec > 0 &&
                         !supervisor->background.saw_oom_before;
    return (struct outcome){enforcer->is_ending || is_unseen_oom,
                            true,
                            enforcer->is_ending ? enforcer->ending : HR_OOM,
                            supervisor->wait_status,
                            enforcer->is_ending,
                            supervisor->was_asked_to_end};
}

static void finish(struct supervisor *supervisor) {
    struct monitor *monitor = &supervisor->monitor;
    const struct job_batch *batch = supervisor->config->batch;
    struct error error;
    monitor_stop(monitor);
    enforcer_review(&supervisor->enforcer, supervisor->wait_status);
    monitor->record.left_work = supervisor_clear_leftovers(supervisor);
    struct outcome outcome = find_outcome(supervisor);
    monitor_judge(monitor, &outcome);
    bool is_aggregated = ranks_finish(supervisor);
    if (batch)
        batch->take_record(&monitor->record, batch->context);
    if (!is_aggregated)
        monitor_store(monitor);
    if (launch_check(&supervisor->launch, &supervisor->child, &error) < 0)
        journal_say(&monitor->journal, VOLUME_ALWAYS, "%s", error.text);
    else if (!is_aggregated || (!supervisor->rank.is_first && monitor->record.run.status == HR_OOM))
        verdict_tell(&monitor->sampler, &monitor->record);
}

/* This comes after the record: if we are killed in between, the next run can sweep a cgroup, but could not
 * record the job. */
static void clean_up(struct supervisor *supervisor, int status) {
    const struct record *record = &supervisor->monitor.record;
    membership_destroy(supervisor->membership);
    watchdog_dismiss(&supervisor->watchdog);
    probe_destroy(&supervisor->monitor.probe);
    placement_end(&supervisor->placement);
    if (record->exit_signal && !supervisor->enforcer.is_ending &&
        (record->run.status != HR_OOM || record->is_memory_error))
        signals_die_by(record->exit_signal);
    /* Settling closes the inherited descriptors, which a batch's next task would need. */
    if (supervisor->config->batch && supervisor->is_settled)
        _exit(status);
    monitor_release(&supervisor->monitor, status);
    policy_file_destroy(&supervisor->policy_file);
    description_destroy(&supervisor->description);
    fd_close(&supervisor->signal_fd);
    fd_close(&supervisor->child.channel);
}

int job_run(const struct job_config *config) {
    struct error error;
    /* A block this large is mapped afresh, so the many pages of it that a short job never uses cost nothing.
     */
    AUTO_FREE struct supervisor *supervisor = calloc(1, sizeof *supervisor);
    if (!supervisor) {
        message_print("out of memory before the job could start");
        return EXIT_OWN_FAILURE;
    }
    /* A second arena for the history's thread would cost address space that the caller's rlimit may not
     * allow. */
    mallopt(M_ARENA_MAX, 1);
    monitor_init(&supervisor->monitor);
    supervisor->config = config;
    supervisor->signal_fd = supervisor->aggregator_fd = supervisor->child.channel = -1;
    int status = EXIT_OWN_FAILURE;
    if (supervisor_start(supervisor, &error) < 0) {
        journal_say(&supervisor->monitor.journal, VOLUME_ALWAYS, "%s", error.text);
    } else {
        supervisor_loop(supervisor);
        finish(supervisor);
        status = supervisor->monitor.record.exit_code;
    }
    clean_up(supervisor, status);
    return status;
}
