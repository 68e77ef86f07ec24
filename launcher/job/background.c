/* The work that a job leaves in the background, as in `a & b &`. */
#include "job/supervisor.h"

#include "os/cleanup.h"
#include "os/clock.h"

#define NOTICE_AFTER_SEC 10.0

/* Orphans become our children. One that has ended counts until it is reaped, since it may have left orphans
 * of its own. A daemon is a process that has left the session. Returns 0 if there is none. */
static pid_t find_worker(const struct supervisor *supervisor, struct process_stat *stat) {
    const struct pid_list *excluded = &supervisor->monitor.probe.tree.excluded;
    CLEANUP(pid_list_free) struct pid_list children = {0};
    if (tree_caller_has_children())
        process_list_children(getpid(), &children);
    for (size_t i = 0; i < children.count; i++)
        if (!pid_list_has(excluded, children.pids[i]) && process_stat_read(children.pids[i], stat) == 0 &&
            stat->session == getsid(0))
            return children.pids[i];
    return 0;
}

bool supervisor_has_background_work(const struct supervisor *supervisor) {
    return find_worker(supervisor, &(struct process_stat){0}) != 0;
}

static void tell_long_wait(struct supervisor *supervisor, pid_t worker, const char *name) {
    const struct job_batch *batch = supervisor->config->batch;
    char text[160];
    if (supervisor->background.is_told ||
        clock_monotonic_sec() - supervisor->background.since_sec < NOTICE_AFTER_SEC)
        return;
    supervisor->background.is_told = true;
    snprintf(text, sizeof text, "goes on in the background, so %s waits for %s (%d)",
             batch ? "the batch" : "headroom", name, worker);
    if (batch)
        batch->take_notice(text, batch->context);
    else
        journal_say(&supervisor->monitor.journal, VOLUME_NORMAL, "the job %s, to keep it under its limits",
                    text);
}

/* The kernel keeps a cgroup's limits without us. */
static bool has_limit_to_enforce(const struct supervisor *supervisor) {
    const struct resource_limits *of = supervisor->monitor.sampler.effective.of;
    return of[HR_TIME].own.value > 0 ||
           (of[HR_MEMORY].own.value > 0 && supervisor->monitor.probe.control_fds[CONTROL_MEMORY] < 0);
}

void supervisor_follow_background(struct supervisor *supervisor) {
    struct background *background = &supervisor->background;
    const struct job_config *config = supervisor->config;
    bool waits = !config->keeps_leftovers && (config->batch || has_limit_to_enforce(supervisor));
    if (!waits || (!supervisor->has_ended && background->since_sec == 0))
        return;
    struct process_stat stat;
    bool is_ending = supervisor->was_asked_to_end || supervisor->enforcer.is_ending;
    pid_t worker = is_ending ? 0 : find_worker(supervisor, &stat);
    if (worker && background->since_sec == 0)
        *background = (struct background){clock_monotonic_sec(), supervisor->wait_status,
                                          supervisor->monitor.sampler.saw_oom};
    /* The job's status stays its shell's. */
    if (background->since_sec > 0)
        supervisor->wait_status = background->first_status;
    supervisor->has_ended = !worker;
    if (!worker)
        return;
    supervisor->child.pid = supervisor->enforcer.job = supervisor->monitor.journal.job_pid = worker;
    tell_long_wait(supervisor, worker, stat.name);
}
