#include "monitor/observer.h"

#include "monitor/verdict.h"
#include "os/cleanup.h"
#include "os/clock.h"
#include "text/units.h"
#include <math.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <sys/wait.h>

/* Nothing announces that a cgroup has emptied or filled again. */
#define PRESENCE_CHECK_SEC 1.0
#define OWN_SOURCES 2
#define MAX_SOURCES 2

static void resolve_effective_limits(const struct observer_plan *plan, struct effective_limits *effective) {
    struct cgroup_place place = plan->subject.place;
    uint64_t enclosing[BOUND_COUNT];
    if (!place.version)
        hierarchy_find(plan->subject.root, &place);
    hierarchy_read_bounds(&place, enclosing);
    effective_limits_resolve(effective, &plan->limits, plan->policy, &plan->allocation, enclosing);
    effective->action = MIN(effective->action, ACTION_WARN);
    effective->on_overrun = OVERRUN_WARN;
}

static void follow_root(struct observer *observer) {
    const struct subject *subject = &observer->plan.subject;
    struct process_stat stat = {0};
    observer->root_fd = subject->includes_root ? (int)syscall(SYS_pidfd_open, subject->root, 0) : -1;
    process_stat_read(subject->root, &stat);
    observer->root_birth = stat.start_ticks;
}

static void find_shared_limits(struct watch *watch) {
    struct cgroup_place own;
    hierarchy_find(getpid(), &own);
    watch_find_shared_limits(watch, &own);
}

struct observer *observer_create(const struct observer_plan *given) {
    struct observer *observer = calloc(1, sizeof *observer);
    if (!observer)
        return NULL;
    struct observer_plan *plan = memcpy(&observer->plan, given, sizeof *given);
    struct effective_limits effective;
    double age_sec = plan->job.start_sec > 0 ? clock_epoch_sec() - plan->job.start_sec : 0;
    observer->id = random_id();
    plan->job.id = observer->id.text;
    plan->job.start_sec = clock_epoch_sec() - age_sec;
    follow_root(observer);
    probe_init(&observer->probe, plan->subject.root, plan->subject.includes_root);
    if (plan->subject.place.version)
        probe_use_cgroup(&observer->probe, &plan->subject.place, NULL, SCOPE_CGROUP);
    observer->journal = (struct journal){.log_fd = -1,
                                         .job = &plan->job,
                                         .job_pid = plan->subject.root,
                                         .bystanders = &observer->probe.tree.excluded};
    pid_list_add(&observer->probe.tree.excluded, getpid());
    observer->record =
        (struct record){.command = plan->command,
                        .mode = plan->allocation.system       ? "scheduler"
                                : plan->subject.place.version ? "cgroup"
                                                              : "process",
                        .placement = "attached",
                        .scheduler_job = *plan->allocation.job_id ? plan->allocation.job_id : NULL};
    deadline_init(&observer->deadline, &plan->allocation);
    resolve_effective_limits(plan, &effective);
    if (watch_init(&observer->watch, &plan->job, &effective, &observer->probe, &observer->journal) < 0 ||
        !(observer->worker =
              history_worker_create(&observer->watch, &plan->job, policy_site_history(plan->policy)))) {
        observer_destroy(observer, 0);
        return NULL;
    }
    observer->watch.start_sec -= age_sec;
    find_shared_limits(&observer->watch);
    if (!plan->uses_history)
        history_worker_disable(observer->worker);
    return observer;
}

void observer_destroy(struct observer *observer, int status) {
    deadline_destroy(&observer->deadline);
    if (!history_worker_destroy(observer->worker))
        _exit(status);
    watch_destroy(&observer->watch);
    probe_destroy(&observer->probe);
    fd_close(&observer->root_fd);
    free(observer);
}

/* A zombie's status is the last field of its stat. A 0 there may also mean that it is not ours to see. */
static void read_wait_status(pid_t pid, struct outcome *outcome) {
    char text[2048];
    if (process_read(pid, "stat", text, sizeof text) <= 0)
        return;
    outcome->wait_status = (int)strtol(strrchr(text, ' '), NULL, 10);
    outcome->has_wait_status = outcome->wait_status != 0;
}

static bool root_has_ended(struct observer *observer) {
    struct process_stat stat;
    pid_t root = observer->plan.subject.root;
    if (!root)
        return false;
    if (process_stat_read(root, &stat) < 0 || stat.start_ticks != observer->root_birth)
        return true;
    if (process_has_ended(&stat))
        read_wait_status(root, &observer->outcome);
    return process_has_ended(&stat);
}

static bool has_processes(const struct probe *probe) {
    CLEANUP(pid_list_free) struct pid_list pids = {0};
    probe_list(probe, &pids);
    return pids.count > 0;
}

/* A scheduler removes a job's cgroup between its steps, and makes it anew. */
static void rejoin_cgroup(struct observer *observer) {
    struct probe *probe = &observer->probe;
    struct counters counters;
    if (!observer->plan.subject.place.version ||
        counters_read(probe->version, probe->memory_fd, -1, &counters) == 0)
        return;
    int old_fds[] = {probe->memory_fd, probe->cpu_fd};
    if (probe_use_cgroup(probe, &observer->plan.subject.place, NULL, SCOPE_CGROUP) < 0)
        return;
    probe->first.cpu_sec -= probe->reading.cpu_sec;
    fd_close(&old_fds[0]);
    fd_close(&old_fds[1]);
}

static void note_oom(struct observer *observer, enum volume volume) {
    struct watch *watch = &observer->watch;
    const struct ceiling *ceiling = &watch->effective.memory;
    watch_note(watch, volume, "oom", "out of memory on %s after %s: needed more than the %s of %s",
               watch->host, duration_format(watch->sampled_sec).text, size_format(ceiling->value).text,
               ceiling->source);
}

static bool saw_oom(const struct observer *observer) {
    for (size_t i = 0; i < observer->journal.count; i++)
        if (strcmp(observer->journal.events[i].kind, "oom") == 0)
            return true;
    return false;
}

static void take_sample(struct observer *observer) {
    struct watch *watch = &observer->watch;
    double wait_sec = deadline_follow(&observer->deadline, watch);
    watch_step(watch);
    if (observer->probe.reading.oom_kills > 0 && !saw_oom(observer))
        note_oom(observer, VOLUME_NORMAL);
    history_worker_start_due(observer->worker, &observer->record);
    watch->due_sec = fmin(watch->due_sec, clock_monotonic_sec() + wait_sec);
}

static void take_last_sample(struct observer *observer) {
    watch_finish(&observer->watch);
    observer->absent_since_sec = clock_monotonic_sec();
    if (observer->probe.reading.oom_kills > 0 && !saw_oom(observer))
        note_oom(observer, VOLUME_SILENT);
    /* The verdict may come long after the end, so the deadline is judged now. */
    observer->met_deadline = verdict_is_at_deadline(&observer->watch);
}

static void look(struct observer *observer) {
    observer->has_ended = root_has_ended(observer);
    if (!observer->has_ended)
        rejoin_cgroup(observer);
    if (!observer->has_ended && (observer->plan.subject.includes_root || has_processes(&observer->probe))) {
        observer->absent_since_sec = 0;
        if (clock_monotonic_sec() >= observer->watch.due_sec)
            take_sample(observer);
    } else if (observer->absent_since_sec == 0) {
        take_last_sample(observer);
    }
    if (observer->has_ended)
        fd_close(&observer->root_fd);
}

static double choose_sleep_sec(const struct observer *observer) {
    if (observer->absent_since_sec > 0)
        return fmin(clock_monotonic_sec() - observer->absent_since_sec + 0.02, PRESENCE_CHECK_SEC);
    double sleep_sec = fmax(observer->watch.due_sec - clock_monotonic_sec(), 0);
    return observer->root_fd >= 0 ? sleep_sec : fmin(sleep_sec, PRESENCE_CHECK_SEC);
}

void observer_turn(struct observer *observer, struct pollfd *sources, size_t count) {
    struct pollfd all[OWN_SOURCES + MAX_SOURCES] = {{observer->root_fd, POLLIN},
                                                    {history_worker_fd(observer->worker), POLLIN}};
    for (size_t i = 0; i < count; i++)
        all[OWN_SOURCES + i] = sources[i];
    history_worker_release(observer->worker);
    poll(all, OWN_SOURCES + count, (int)ceil(1000 * choose_sleep_sec(observer)));
    history_worker_claim(observer->worker);
    for (size_t i = 0; i < count; i++)
        sources[i].revents = all[OWN_SOURCES + i].revents;
    if (!observer->has_ended && (all[0].revents || !watch_puts_off(&observer->watch)))
        look(observer);
    if (history_worker_collect(observer->worker) && observer->absent_since_sec == 0)
        watch_take_history(&observer->watch);
    while (waitpid(-1, NULL, WNOHANG) > 0)
        ;
}

static enum hr_status judge(const struct observer *observer, const struct outcome *outcome) {
    const struct record *record = &observer->record;
    bool was_ended = verdict_was_ended(record);
    bool succeeded = outcome->has_status ? outcome->status == HR_COMPLETED
                                         : record->has_exit_code && record->exit_code == 0;
    if (saw_oom(observer) && !succeeded)
        return HR_OOM;
    if (outcome->has_status)
        return outcome->status;
    if (observer->met_deadline && (was_ended || !record->has_exit_code))
        return HR_TIMEOUT;
    return was_ended ? HR_CANCELLED : record->exit_code == 0 ? HR_COMPLETED : HR_FAILED;
}

void observer_finish(struct observer *observer, const struct outcome *outcome) {
    struct record *record = &observer->record;
    if (observer->absent_since_sec == 0)
        take_last_sample(observer);
    history_worker_settle(observer->worker);
    const struct outcome *witness = outcome->has_wait_status ? outcome : &observer->outcome;
    if (witness->has_wait_status)
        verdict_take_status(record, witness->wait_status);
    enum hr_status status = judge(observer, outcome);
    if (status == HR_OOM && !saw_oom(observer))
        note_oom(observer, VOLUME_SILENT);
    watch_record(&observer->watch, record);
    record->run.status = status;
    if (status == HR_OOM)
        verdict_raise_peak(record);
    if (observer->plan.uses_history)
        history_worker_store(observer->worker, record);
}
