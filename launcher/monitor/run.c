/* A job's whole life, in order. */
#include "monitor/supervisor.h"

#include "exec/signals.h"
#include "os/cleanup.h"
#include <malloc.h>

static void dismantle(struct supervisor *supervisor) {
    membership_destroy(supervisor->membership);
    watchdog_dismiss(&supervisor->watchdog);
    probe_destroy(&supervisor->probe);
    placement_end(&supervisor->placement);
}

static void destroy(struct supervisor *supervisor) {
    deadline_destroy(&supervisor->deadline);
    watch_destroy(&supervisor->watch);
    policy_file_destroy(&supervisor->policy_file);
    description_destroy(&supervisor->description);
    cleanup_stream(&supervisor->json);
    fd_close(&supervisor->journal.log_fd);
    fd_close(&supervisor->signal_fd);
    fd_close(&supervisor->child.channel);
    free(supervisor);
}

static int see_through(struct supervisor *supervisor) {
    supervisor_loop(supervisor);
    watch_finish(&supervisor->watch);
    enforcer_review(&supervisor->enforcer, supervisor->wait_status);
    supervisor_clear_leftovers(supervisor);
    /* The record goes first: if we are killed in between, the next run can sweep a cgroup but not recall a
     * job. */
    supervisor_finish(supervisor);
    return supervisor->record.exit_code;
}

int job_run(const struct job_config *config) {
    struct error error;
    struct supervisor *supervisor = calloc(1, sizeof *supervisor);
    if (!supervisor) {
        message_print("out of memory before the job could start");
        return EXIT_OWN_FAILURE;
    }
    /* A second arena for the history's thread would cost address space that the caller's rlimit may not
     * allow. */
    mallopt(M_ARENA_MAX, 1);
    supervisor->config = config;
    supervisor->journal.log_fd = supervisor->signal_fd = supervisor->child.channel = -1;
    probe_init(&supervisor->probe, getpid(), false);
    int status = EXIT_OWN_FAILURE;
    if (supervisor_start(supervisor, &error) < 0)
        journal_say(&supervisor->journal, VOLUME_ALWAYS, "%s", error.text);
    else
        status = see_through(supervisor);
    dismantle(supervisor);
    const struct record *record = &supervisor->record;
    if (record->exit_signal && !supervisor->enforcer.is_ending && record->run.status != HR_OOM)
        signals_die_by(record->exit_signal);
    /* Settling closes the inherited descriptors, which a batch's next task would need. */
    if ((config->batch && supervisor->is_settled) || !history_worker_destroy(supervisor->worker))
        _exit(status);
    destroy(supervisor);
    return status;
}
