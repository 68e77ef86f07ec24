/* The one loop that follows a job. `run`, `attach`, the hooks and the
 * aggregator of ranks all use it. The monitor measures, forecasts, warns and records. Anything else that is
 * done to the job is done by its client. */
#include "job/monitor.h"

#include "history/trace.h"
#include "os/cleanup.h"
#include "os/clock.h"
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif

/* Nothing announces that a cgroup has emptied or filled again. */
#define CHECK_SEC 1.0

/* The kernel's counters can lag an event. */
#define RECHECK_SEC 0.02

/* A job that streams files at its limit causes many events that need no action. After one such event, the
 * next are ignored for this long. */
#define IGNORE_EVENTS_SEC 0.25

/* A scheduler's kill this close to its deadline is taken for the time limit. */
#define DEADLINE_SLACK_SEC 5.0

/* Points the probe at the subject. */
static void presence_init(struct presence *presence, const struct subject *subject, struct probe *probe) {
    struct process_stat stat = {0};
    process_stat_read(subject->root, &stat);
    *presence = (struct presence){
        subject, subject->includes_root ? (int)syscall(SYS_pidfd_open, subject->root, 0) : -1,
        stat.start_ticks};
    probe_init(probe, subject->root, subject->includes_root);
    if (subject->place.version)
        probe_use_cgroup(probe, &subject->place, NULL, SCOPE_CGROUP);
    pid_list_add(&probe->tree.excluded, getpid());
}

/* A zombie's wait status is the last field of its stat. The kernel shows 0 there to anyone who may not see
 * it. */
static bool root_has_ended(struct presence *presence) {
    struct process_stat stat;
    char text[2048];
    pid_t root = presence->subject->root;
    if (!root)
        return false;
    if (process_stat_read(root, &stat) < 0 || stat.start_ticks != presence->root_birth)
        return true;
    if (process_has_ended(&stat) && process_read(root, "stat", text, sizeof text) > 0)
        presence->wait_status = (int)strtol(strrchr(text, ' '), NULL, 10);
    return process_has_ended(&stat);
}

/* A scheduler removes a job's cgroup between its steps, and makes it anew. */
static void reopen_cgroup(const struct cgroup_place *place, struct probe *probe) {
    struct counters counters;
    int old_fds[] = {probe->memory_fd, probe->cpu_fd};
    if (!place->version || counters_read(probe->version, probe->memory_fd, -1, &counters) == 0 ||
        probe_use_cgroup(probe, place, NULL, SCOPE_CGROUP) < 0)
        return;
    probe->first.cpu_sec -= probe->reading.cpu_sec;
    fd_close(&old_fds[0]);
    fd_close(&old_fds[1]);
}

/* Returns whether the job has a process. */
static bool presence_check(struct presence *presence, struct probe *probe) {
    if (!presence->subject)
        return true;
    presence->has_ended = presence->has_ended || root_has_ended(presence);
    if (presence->has_ended) {
        fd_close(&presence->root_fd);
        return false;
    }
    reopen_cgroup(&presence->subject->place, probe);
    return presence->subject->includes_root || probe_has_processes(probe);
}

/* How much of `sleep_sec` may pass before the next check. */
static double presence_sleep_sec(const struct presence *presence, double sleep_sec) {
    if (presence->absent_since_sec > 0)
        return fmin(clock_monotonic_sec() - presence->absent_since_sec + 0.02, CHECK_SEC);
    return presence->subject && presence->root_fd < 0 ? fmin(sleep_sec, CHECK_SEC) : sleep_sec;
}

void monitor_init(struct monitor *monitor) {
    monitor->id = random_id();
    monitor->presence.root_fd = monitor->journal.log_fd = -1;
    monitor->journal.job = &monitor->plan.job;
    monitor->journal.excluded = &monitor->probe.tree.excluded;
    probe_init(&monitor->probe, getpid(), false);
}

static void take_place(struct monitor *monitor) {
    const struct monitor_plan *plan = &monitor->plan;
    monitor->record.part.index = plan->place.index;
    monitor->record.part.count = plan->place.count;
    monitor->sampler.is_one_of_several = plan->place.count > 0;
    if (plan->host && *plan->host)
        TEXT_SET(monitor->sampler.host, "%s", plan->host);
    if (!plan->is_other_node)
        return;
    monitor->deadline.asks = false;
    monitor->plan.allocation.deadline_epoch_sec = 0;
}

int monitor_begin(struct monitor *monitor, const uint64_t enclosing[BOUND_COUNT]) {
    struct monitor_plan *plan = &monitor->plan;
    struct effective_limits effective;
    double age_sec = plan->job.start_sec > 0 ? clock_epoch_sec() - plan->job.start_sec : 0;
    if (plan->place.count > 0)
        TEXT_SET(monitor->id.text, "%012" PRIx64, plan->place.run);
    plan->job.id = monitor->id.text;
    plan->job.start_sec = clock_epoch_sec() - age_sec;
    monitor->record.scheduler_job = *plan->allocation.job_id ? plan->allocation.job_id : NULL;
    deadline_init(&monitor->deadline, &plan->allocation);
    effective_limits_resolve(&effective, &plan->limits, plan->policy, &plan->allocation, enclosing);
    if (sampler_init(&monitor->sampler, &plan->job, &effective, &monitor->probe, &monitor->journal) < 0 ||
        !(monitor->worker = history_worker_create(monitor)))
        return -ENOMEM;
    monitor->sampler.start_sec -= age_sec;
    take_place(monitor);
    return 0;
}

struct monitor *monitor_attach(const struct monitor_plan *plan) {
    struct monitor *monitor = malloc(sizeof *monitor);
    struct cgroup_place place = plan->subject.place;
    uint64_t enclosing[BOUND_COUNT];
    if (!monitor)
        return NULL;
    memset(monitor, 0, offsetof(struct monitor, journal.events)); /* the rest is large, and seldom used */
    monitor_init(monitor);
    monitor->plan = *plan;
    monitor->journal.job_pid = plan->subject.root;
    monitor->record.mode = plan->allocation.system ? "scheduler" : place.version ? "cgroup" : "process";
    monitor->record.placement = "attached";
    presence_init(&monitor->presence, &monitor->plan.subject, &monitor->probe);
    if (!place.version)
        hierarchy_find(plan->subject.root, &place);
    hierarchy_read_bounds(&place, enclosing);
    if (monitor_begin(monitor, enclosing) < 0) {
        monitor_release(monitor, 0);
        free(monitor);
        return NULL;
    }
    struct effective_limits *effective = &monitor->sampler.effective;
    effective->action = MIN(effective->action, ACTION_WARN);
    effective->on_overrun = OVERRUN_WARN;
    effective->stated_time_sec = plan->job.requested_sec;
    deadline_watch_memory(&monitor->deadline, &monitor->sampler, &place);
    hierarchy_find(getpid(), &place);
    sampler_find_shared_limits(&monitor->sampler, &place);
    return monitor;
}

void monitor_release(struct monitor *monitor, int status) {
    deadline_destroy(&monitor->deadline);
    if (!history_worker_destroy(monitor->worker))
        _exit(status);
    sampler_destroy(&monitor->sampler);
    probe_destroy(&monitor->probe);
    packed_release(&monitor->merged);
    cleanup_stream(&monitor->json);
    fd_close(&monitor->journal.log_fd);
    fd_close(&monitor->presence.root_fd);
}

int monitor_open_outputs(struct monitor *monitor, const char *log_path, const char *json_path,
                         struct error *error) {
    int result = 0;
    if (log_path &&
        (monitor->journal.log_fd = open(log_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666)) < 0)
        result = error_errno(error, -errno, "cannot write %s", log_path);
    if ((monitor->json_path = json_path) && !(monitor->json = fopen(json_path, "we")))
        result = error_errno(error, -errno, "cannot write %s", json_path);
    return result;
}

void monitor_read_output(struct monitor *monitor, const char *progress_path) {
    monitor->sampler.output = (struct output_probe){true, progress_path, monitor->plan.job.start_sec};
    if (!monitor->presence.subject)
        output_probe_skip_existing(&monitor->sampler.output);
}

/* The raw call says how much of the timeout was left, and so how long we were stopped rather than asleep. */
static double poll_and_time_stop(struct pollfd *sources, size_t count, double timeout_sec) {
    long left[2] = {(long)timeout_sec, (long)((timeout_sec - floor(timeout_sec)) * 1e9)};
    double start_sec = clock_monotonic_sec();
    syscall(SYS_ppoll, sources, count, left, NULL, 0);
    double slept_sec = timeout_sec - (double)left[0] - (double)left[1] / 1e9;
    return fmax(clock_monotonic_sec() - start_sec - slept_sec, 0);
}

static double prepare_sleep_sec(struct monitor *monitor) {
    double now_sec = clock_monotonic_sec(), sleep_sec = monitor->sampler.due_sec - now_sec;
    if (monitor->polls_cgroup)
        sleep_sec = wakeups_prepare(&monitor->probe, sleep_sec, now_sec - monitor->sampler.start_sec);
    if (now_sec < monitor->ignore_events_until_sec)
        sleep_sec = fmin(sleep_sec, monitor->ignore_events_until_sec - now_sec);
    return presence_sleep_sec(&monitor->presence, fmax(now_sec + sleep_sec - clock_monotonic_sec(), 0));
}

/* Returns whether the kernel has something to report of the job's memory. */
static bool sleep_until_woken(struct monitor *monitor, struct monitor_client *client) {
    struct probe *probe = &monitor->probe;
    double sleep_sec = prepare_sleep_sec(monitor);
    struct pollfd sources[2 + PROBE_EVENT_COUNT + MONITOR_MAX_SOURCES] = {
        {monitor->presence.root_fd, POLLIN}, {history_worker_fd(monitor->worker), POLLIN}};
    struct pollfd *events = sources + 2, *clients = events + PROBE_EVENT_COUNT;
    for (int i = 0; i < PROBE_EVENT_COUNT; i++)
        events[i] =
            clock_monotonic_sec() < monitor->ignore_events_until_sec ? (struct pollfd){-1} : probe->events[i];
    for (int i = 0; i < MONITOR_MAX_SOURCES; i++)
        clients[i] = client->sources[i].events ? client->sources[i] : (struct pollfd){-1};
    history_worker_release(monitor->worker);
    monitor->unseen_stop_sec = poll_and_time_stop(sources, COUNT_OF(sources), sleep_sec);
    history_worker_claim(monitor->worker);
    for (int i = 0; i < PROBE_EVENT_COUNT; i++)
        probe->events[i].revents = events[i].revents;
    for (int i = 0; i < MONITOR_MAX_SOURCES; i++)
        client->sources[i].revents = clients[i].revents;
    bool has_event = wakeups_check(probe, clock_monotonic_sec() < monitor->sampler.due_sec);
    if (!has_event && events[PROBE_EVENT_MEMORY].revents && probe->soft_limit_bytes == UNLIMITED &&
        probe->samples > 0)
        monitor->ignore_events_until_sec = clock_monotonic_sec() + IGNORE_EVENTS_SEC;
    /* The end of the job's first process is not put off. */
    return has_event || sources[0].revents;
}

/* This is only for an attached job. For a job that headroom started, the enforcer reports the OOM along with
 * what it does about it. */
static void notice_oom(struct monitor *monitor, enum volume volume) {
    if (monitor->presence.subject && monitor->probe.reading.oom_kills > 0 && !monitor->sampler.saw_oom)
        verdict_note_oom(&monitor->sampler, volume, true, "");
}

static void tell_client(struct monitor *monitor, struct monitor_client *client, double wait_sec) {
    wait_sec = client->on_sample ? fmin(wait_sec, client->on_sample(client)) : wait_sec;
    monitor->sampler.due_sec = fmin(monitor->sampler.due_sec, clock_monotonic_sec() + wait_sec);
}

/* Samples, forecasts, decides and applies (see sampler_step). Then the client acts, and history is written or
 * read if that is due. */
static void take_sample(struct monitor *monitor, struct monitor_client *client, bool has_event) {
    double wait_sec = deadline_follow(&monitor->deadline, &monitor->sampler);
    sampler_step(&monitor->sampler);
    if (has_event && monitor->probe.soft_limit_bytes != UNLIMITED && monitor->probe.wake_tries == 0)
        monitor->ignore_events_until_sec = clock_monotonic_sec() + IGNORE_EVENTS_SEC;
    notice_oom(monitor, VOLUME_NORMAL);
    /* Only v2 needs a second look after an event. On v1 the counters are up to date when a threshold is
     * passed. */
    tell_client(monitor, client,
                has_event && monitor->probe.version == 2 ? fmin(wait_sec, RECHECK_SEC) : wait_sec);
    history_worker_start_due(monitor->worker);
}

static void take_turn(struct monitor *monitor, struct monitor_client *client, bool has_event) {
    if (!presence_check(&monitor->presence, &monitor->probe)) {
        monitor_stop(monitor);
        return;
    }
    monitor->presence.absent_since_sec = 0;
    if (has_event || clock_monotonic_sec() >= monitor->sampler.due_sec)
        take_sample(monitor, client, has_event);
}

void monitor_run(struct monitor *monitor, struct monitor_client *client) {
    for (;;) {
        bool has_event = sleep_until_woken(monitor, client);
        if (!client->on_wake(client))
            return;
        /* An attached job's cgroup is not polled, so its only event is the end of its root. */
        bool root_has_ended = has_event && monitor->presence.subject;
        bool is_due =
            has_event || monitor->presence.subject || clock_monotonic_sec() >= monitor->sampler.due_sec;
        if (root_has_ended || (is_due && !sampler_postpones(&monitor->sampler)))
            take_turn(monitor, client, has_event);
        if (history_worker_collect(monitor->worker) && monitor->presence.absent_since_sec == 0) {
            sampler_tell_forecast(&monitor->sampler, VOLUME_NORMAL);
            if (monitor->sampler.paused_since_sec == 0)
                sampler_decide(&monitor->sampler);
            tell_client(monitor, client, INFINITY);
        }
        while (monitor->presence.subject && waitpid(-1, NULL, WNOHANG) > 0)
            ;
    }
}

void monitor_stop(struct monitor *monitor) {
    if (monitor->presence.absent_since_sec > 0)
        return;
    deadline_follow_memory(&monitor->deadline, &monitor->sampler);
    sampler_finish(&monitor->sampler);
    monitor->presence.absent_since_sec = clock_monotonic_sec();
    notice_oom(monitor, VOLUME_SILENT);
    /* The verdict may come long after the end, so the deadline is judged now. */
    monitor->met_deadline = monitor->sampler.deadline_sec > 0 &&
                            clock_monotonic_sec() > monitor->sampler.deadline_sec - DEADLINE_SLACK_SEC;
}

int monitor_store(struct monitor *monitor) {
    bool failed = monitor->json && trace_write(monitor->json, &monitor->record) < 0;
    failed |= monitor->json && fclose(monitor->json) != 0;
    monitor->json = NULL;
    if (failed)
        journal_say(&monitor->journal, VOLUME_ALWAYS, "cannot write %s: %s", monitor->json_path,
                    strerror(errno));
    if (monitor->plan.uses_history)
        history_worker_store(monitor->worker, &monitor->record);
    return failed ? -EIO : 0;
}
