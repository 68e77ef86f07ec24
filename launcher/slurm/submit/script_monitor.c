/* The process that measures and records a submitted job, beside its guard. It writes nothing to the job's
 * files. */
#include "slurm/submit/guard.h"

#include "job/describe.h"
#include "job/monitor.h"
#include "job/script_options.h"
#include "job/shortfall.h"
#include "os/cleanup.h"
#include "os/clock.h"
#include "os/descriptors.h"
#include "os/environment.h"
#include "scheduler/notation.h"
#include "scheduler/submission.h"
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define STEP_REFUSAL "srun: error: Unable to create step"

/* The script waits this long for its forecast. */
#define LOOKUP_WAIT_SEC 2.0

/* A shorter gap in this process's time may come from a busy node. */
#define LEAST_SUSPENSION_SEC 0.5

/* The job's end waits this long for a command that was started at its kill. */
#define COMMAND_WAIT_SEC 5

struct script_monitor {
    struct monitor *monitor;
    const struct retry *retry;
    struct script_ending ending;
    struct description description;
    struct script_options options;
    size_t reported_count; /* of the journal's events */
    int channel, errors_fd;
    off_t errors_start; /* what the file held before is not this attempt's */
    bool has_told, reads_limit;
    struct hr_attribute attributes[RECORD_MAX_ATTRIBUTES];
};

static bool needs_owner_memory(const struct script_monitor *own, struct retry_cause *cause, bool is_fatal,
                               const char *reason) {
    *cause = (struct retry_cause){HR_CANCELLED, {INFINITY}, .is_fatal = is_fatal};
    TEXT_SET(cause->reason, "%s", reason);
    return retry_is_lowered(own->retry, HR_MEMORY);
}

/* Where the limit is not enforced, or the job can swap, it passes the limit and lives. */
static bool find_cause(const struct script_monitor *own, struct retry_cause *cause) {
    const struct sampler *sampler = &own->monitor->sampler;
    if (sampler->is_stalled &&
        needs_owner_memory(own, cause, false, "it stalled for want of memory for the files that it reuses"))
        return true;
    for (enum hr_resource i = 0; i < TRIED_RESOURCES; i++) {
        double limit = sampler->effective.of[i].least.value,
               owner = tries_owner_on(&own->retry->tries, i, &own->retry->job);
        bool is_over = i == HR_MEMORY && (double)sampler->probe->reading.need_bytes > limit;
        /* The time limit is known only to the second. */
        if (limit == 0 || limit > owner - 30 || !retry_is_lowered(own->retry, i) ||
            !(is_over || shortfall_is_due(sampler, REMEDY_REQUEUE, i, limit, owner)))
            continue;
        *cause = (struct retry_cause){HR_CANCELLED};
        cause->needs[i] = hr_forecast_range(&sampler->forecast, i).p90;
        TEXT_SET(cause->reason, "it was going to need more than the %s that headroom asked for",
                 amount_format(i, limit).text);
        return true;
    }
    return false;
}

static void tell(struct script_monitor *own, const struct retry_cause *cause) {
    own->has_told = send(own->channel, cause, sizeof *cause, MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

/* A user is not told of a limit that headroom lowered, since the job is requeued with more before it meets
 * that. */
static void report_warnings(struct script_monitor *own) {
    static const char *const kinds[TRIED_RESOURCES] = {
        [HR_MEMORY] = "memory_warning stall oom", [HR_TIME] = "time_warning timeout"};
    const struct journal *journal = &own->monitor->journal;
    for (; own->options.warning_command && own->reported_count < journal->count; own->reported_count++) {
        const struct event *event = &journal->events[own->reported_count];
        bool is_reported = notation_is_listed("*_warning stall oom timeout", event->kind);
        for (enum hr_resource i = 0; i < TRIED_RESOURCES; i++)
            is_reported &= !(retry_is_lowered(own->retry, i) && notation_is_listed(kinds[i], event->kind));
        if (is_reported)
            journal_run_command(journal, own->options.warning_command, event);
    }
}

static double on_sample(struct monitor_client *client) {
    struct script_monitor *own = client->context;
    struct retry_cause cause;
    if (!own->has_told && find_cause(own, &cause))
        tell(own, &cause);
    report_warnings(own);
    return INFINITY;
}

static void note_limit_use(struct script_monitor *own, const char *reason) {
    struct retry_cause cause;
    own->reads_limit = true;
    if (needs_owner_memory(own, &cause, true, reason))
        tell(own, &cause);
}

/* Slurm suspends all of a job's processes, this one too, and moves the job's deadline by as long. */
static void discount_suspension(struct monitor *monitor) {
    struct sampler *sampler = &monitor->sampler;
    if (monitor->unseen_stop_sec < LEAST_SUSPENSION_SEC)
        return;
    sampler->stopped_sec += monitor->unseen_stop_sec;
    sampler->deadline_sec += sampler->deadline_sec > 0 ? monitor->unseen_stop_sec : 0;
}

static bool on_wake(struct monitor_client *client) {
    struct script_monitor *own = client->context;
    discount_suspension(own->monitor);
    if (client->sources[1].revents) {
        client->sources[1].events = 0;
        note_limit_use(own, "one of its programs goes by the memory limit that headroom asked for");
    }
    if (client->sources[0].revents &&
        recv(own->channel, &own->ending, sizeof own->ending, 0) != sizeof own->ending)
        own->ending = (struct script_ending){{.has_status = true, .status = HR_LOST}};
    return !client->sources[0].revents;
}

/* The whole job's cgroup has its steps too. */
static struct subject find_subject(pid_t script) {
    struct subject subject = {.root = script, .includes_root = true};
    struct cgroup_place own = {0};
    enum request_syntax syntax;
    char name[CGROUP_PATH_MAX];
    size_t length = hierarchy_find(getpid(), &own) == 0 && own.version
                        ? scheduler_find_in_cgroup(hierarchy_name(&own), &syntax)
                        : 0;
    if (length > 0) {
        TEXT_SET(name, "%.*s", (int)length, hierarchy_name(&own));
        target_locate_cgroup(name, &subject.place);
    }
    return subject;
}

/* A runtime that sizes its heap by the job's limit, as Java does, begins by reading that of its own cgroup.
 * Returns a descriptor that is readable from then on, or -1. */
static int watch_limit_reads(pid_t script, const struct subject *subject) {
    struct cgroup_place place = {0};
    char path[CGROUP_PATH_MAX + 32];
    if (!subject->place.version || hierarchy_find(script, &place) < 0)
        return -1;
    TEXT_SET(path, "%s/%s", place.in[CONTROLLER_MEMORY].path, control_file(place.version, CONTROL_MEMORY));
    AUTO_CLOSE int fd = inotify_init1(IN_CLOEXEC);
    return inotify_add_watch(fd, path, IN_CLOSE_NOWRITE) < 0 ? -1 : fd_take(&fd);
}

static off_t size_of_errors(const struct script_monitor *own) {
    struct stat status;
    return fstat(own->errors_fd, &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : 0;
}

/* Only the job's errors show that Slurm refused a step which some program of it started. The job's id tells
 * that from a quotation. */
static bool had_step_refused(const struct script_monitor *own) {
    static char text[64 << 10];
    char refusal[128];
    TEXT_SET(refusal, STEP_REFUSAL " for job %s:", environment_text("SLURM_JOB_ID"));
    off_t size = size_of_errors(own), from = MAX(size - (off_t)sizeof text, own->errors_start);
    ssize_t length = size > from ? pread(own->errors_fd, text, sizeof text, from) : 0;
    return length > 0 && memmem(text, (size_t)length, refusal, strlen(refusal));
}

/* The runtime of a step reads the limit of another cgroup, so its heap is known only by how it fails. */
static void check_ending(struct script_monitor *own) {
    const struct monitor *monitor = own->monitor;
    if (had_step_refused(own))
        note_limit_use(own, "Slurm refused one of its steps with the memory that headroom asked for");
    else if (monitor->record.is_memory_error && monitor->sampler.memory_error.setting &&
             memory_error_given_bytes(&monitor->sampler.memory_error, &monitor->plan.job) == 0)
        note_limit_use(own, "its heap was sized by the memory that headroom asked for");
}

/* The tracker's copy of the job has no room for more attributes. */
static void record_limit_use(struct script_monitor *own) {
    struct hr_job *job = &own->monitor->record.run.job;
    job->extra = memcpy(own->attributes, job->extra, job->extra_count * sizeof *job->extra);
    job->extra_capacity = COUNT_OF(own->attributes);
    hr_job_set(job, &(struct hr_attribute){"reads_limit", NULL, 1});
}

static struct monitor *attach(struct script_monitor *own, const struct watched_script *script,
                              struct policy *policy) {
    const struct retry *retry = own->retry;
    struct hr_job *job = &own->description.job;
    struct policy_file policy_file = {0};
    struct error ignored;
    size_t length;
    AUTO_CLOSE int fd = open(script->argv[0], O_RDONLY | O_CLOEXEC);
    AUTO_FREE char *text = script_text_read_exact(fd, &length);
    script_options_read(&own->options, text, "", &ignored);
    struct description_hints hints =
        script_options_apply(&own->options, (struct description_hints){script->plan->name, .script = text});
    /* An --input that is missing leaves the job without a size, but it is still watched. */
    if (!text || (description_of_script(&own->description, hints, script->argv + 1, &ignored) < 0 &&
                  !own->description.storage))
        return NULL;
    description_add_allocation(job, &retry->job);
    job->requested_sec = isinf(retry->limits[HR_TIME]) ? 0 : retry->limits[HR_TIME];
    tries_describe(&retry->tries, &retry->job, job);
    if (policy_load(&policy_file, job, policy, &ignored) < 0)
        return NULL;
    policy->of[POLICY_MAX_MEMORY].number = policy->of[POLICY_MAX_TIME].number = 0;
    return monitor_attach(&(struct monitor_plan){find_subject(script->pid),
                                                 *job,
                                                 {0},
                                                 retry->job,
                                                 policy,
                                                 .uses_history = true,
                                                 .description = &own->description});
}

/* The record's first forecast is then the one that `submit` and `predict` give. */
static void forecast_before_start(struct monitor *monitor) {
    history_worker_look_up(monitor->worker, LOOKUP_WAIT_SEC);
    hr_tracker_forecast(monitor->sampler.tracker, &monitor->sampler.forecast);
    monitor->plan.job.start_sec = clock_epoch_sec();
    monitor->sampler.start_sec = clock_monotonic_sec();
}

void reap_within(pid_t pid, double wait_sec) {
    double until_sec = clock_monotonic_sec() + wait_sec;
    while (waitpid(pid, NULL, WNOHANG) >= 0 && clock_monotonic_sec() < until_sec)
        clock_sleep(0.002);
}

/* A thread may be stuck on the history's file system, so nothing is cleaned up. */
void script_monitor_run(int channel, const struct watched_script *script, const struct retry *retry,
                        uint64_t reserve_bytes) {
    struct policy policy;
    struct script_monitor own = {
        .retry = retry, .channel = channel, open("/proc/self/fd/2", O_RDONLY | O_NONBLOCK | O_CLOEXEC)};
    own.errors_start = size_of_errors(&own);
    descriptors_keep_only((int[]){channel, own.errors_fd}, 2);
    descriptors_reserve_standard();
    struct monitor *monitor = own.monitor = attach(&own, script, &policy);
    if (!monitor)
        _exit(1);
    monitor->record.placement = "submitted";
    monitor->probe.first.need_bytes = reserve_bytes;
    /* The controller is not asked for the partition's limit, so advice on time does not speak of it. */
    monitor->deadline.asks = false;
    monitor->sampler.effective.form.most_sec = INFINITY;
    forecast_before_start(monitor);
    for (enum hr_resource i = 0; i < TRIED_RESOURCES; i++)
        if (*script->plan->reasons[i])
            sampler_note(&monitor->sampler, VOLUME_SILENT, "resize", "%s", script->plan->reasons[i]);
    monitor_read_output(monitor, NULL);
    int reads_fd = watch_limit_reads(script->pid, &monitor->plan.subject);
    send(channel, &(struct retry_cause){0}, sizeof(struct retry_cause), MSG_NOSIGNAL);
    monitor_run(monitor,
                &(struct monitor_client){{{channel, POLLIN}, {reads_fd, POLLIN}}, on_wake, on_sample, &own});
    if (*own.ending.requeue.text)
        sampler_note(&monitor->sampler, VOLUME_SILENT, "requeue", "%s", own.ending.requeue.text);
    monitor_judge(monitor, &own.ending.outcome);
    if (!*own.ending.requeue.text)
        check_ending(&own);
    if (own.reads_limit)
        record_limit_use(&own);
    monitor_store(monitor);
    if (!*own.ending.requeue.text)
        report_warnings(&own);
    if (own.options.warning_command)
        reap_within(-1, COMMAND_WAIT_SEC);
    _exit(0);
}
