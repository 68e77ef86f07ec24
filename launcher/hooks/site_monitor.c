#include "hooks/site_monitor.h"

#include "history/site.h"
#include "history/site_batch.h"
#include "hooks/rescue.h"
#include "monitor/describe.h"
#include "os/cleanup.h"
#include "os/clock.h"
#include "os/descriptors.h"
#include "os/file.h"
#include "text/task_name.h"
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>

/* With no process of the job in sight and no epilog for this long, the job counts as lost. */
#define ABSENCE_SEC 3600.0

/* The scheduler settles on a status only when the epilog has ended on all of the job's nodes. */
#define FIRST_PAUSE_SEC 0.25
#define TRIES 8

/* A refusal costs this much, so that a flood of requests cannot keep root busy. */
#define REFUSAL_SEC 0.1

/* Each doubles the time limit at least, unless the forecast moves it. */
#define MOST_EXTENSIONS 32

/* For `top --site`. Most jobs that end sooner than the first are over before anybody looks. */
#define FIRST_CHECKPOINT_SEC 5.0
#define CHECKPOINT_GAP_SEC 30.0
#define WRITER_PATIENCE_MS 1000

struct site_monitor {
    struct job_plan *job;
    struct monitor *monitor;
    struct inquiry inquiry;
    struct hook_message ending; /* its kind is 0 until the epilog */
    bool was_asked[HR_RESOURCE_COUNT], was_warned[HR_RESOURCE_COUNT];
    bool was_refused, has_shared;    /* by the site's history; root has been asked to open it */
    double checkpoint_due_sec;       /* of the job's run time; 0 before the first */
    struct job_status named;         /* as of the first */
    int writer_fd;                   /* open for as long as a checkpoint is being written */
    double first_bytes;              /* the job's memory limit at its start */
    double owner[HR_RESOURCE_COUNT]; /* how far the limits are given back; 0 for not at all */
    struct hr_attribute attributes[HR_ATTRIBUTE_COUNT];
};

/* Returns whether root did as asked. The epilog's word may arrive first. */
static bool call_root(struct site_monitor *site, struct hook_message *message) {
    TEXT_SET(message->job, "%s", site->inquiry.job.job_id);
    for (bool is_open = hook_send(HOOK_ROOT_FD, message); is_open; site->ending = *message) {
        poll(&(struct pollfd){HOOK_ROOT_FD, POLLIN}, 1, -1);
        if (!hook_receive(HOOK_ROOT_FD, message, 0))
            break;
        if (message->kind == HOOK_REPLY)
            return !*message->text;
    }
    *message = (struct hook_message){HOOK_REPLY, .text = "the hook's root process has gone"};
    return false;
}

/* Root runs the commands, since a scheduler may hide jobs and reservations from other accounts. */
static char *ask_through_root(void *site, unsigned command, const char *argument) {
    struct hook_message message = {HOOK_ASK, command};
    struct stat status;
    TEXT_SET(message.text, "%s", argument);
    char *answer = call_root(site, &message) && fstat(HOOK_ANSWER_FD, &status) == 0
                       ? malloc((size_t)status.st_size + 1)
                       : NULL;
    if (answer)
        file_reread(HOOK_ANSWER_FD, answer, (size_t)status.st_size + 1);
    return answer;
}

static void ask(struct site_monitor *site, unsigned topics, struct job_status *status) {
    inquiry_advance(&site->inquiry, topics, status);
    inquiry_reset(&site->inquiry);
}

/* The scheduler lets root pass every limit of the site's, so they are checked here. Only the job's first node
 * extends it, so that happens once however many nodes it has. */
static const char *check_time(struct site_monitor *site, struct hook_message *request) {
    struct job_status status = {0};
    bool is_restore = request->kind == HOOK_RESTORE;
    if (site->was_asked[HR_TIME] && !is_restore)
        return "the site allows no more";
    ask(site, TOPIC_EXTENSION | TOPIC_SITE_LIMIT, &status);
    double room_sec = 60 * floor((fmin(status.most_sec, status.free_sec) - status.limit_sec) / 60);
    if (status.is_other_node)
        return "this is not the job's first node";
    if (status.limit_sec == 0 || status.most_sec == 0 || status.free_sec == 0)
        return "the scheduler did not say what the limits are";
    if (room_sec <= 0)
        return status.most_sec <= status.free_sec
                   ? "the job has reached the site's limit (MaxTime or MaxWall)"
                   : "a reservation leaves no room";
    double wished_sec = is_restore ? request->to - status.limit_sec
                                   : fmin(request->to - request->from,
                                          60 * floor(rescue_grace(&site->job->policy, HR_TIME) / 60));
    request->to = status.limit_sec + fmin(fmax(wished_sec, 0), room_sec);
    request->from = status.limit_sec;
    return NULL;
}

/* Each may cut a request down, or returns why it is refused. */
static const char *(*const checks[HR_RESOURCE_COUNT])(struct site_monitor *,
                                                      struct hook_message *) = {[HR_TIME] = check_time};

/* Of the owner's message, only the resource and the two figures go any further. */
static void take_request(struct site_monitor *site, const struct hook_message *wish) {
    bool is_restore = wish->kind == HOOK_RESTORE;
    double owner = site->owner[wish->index],
           grace = is_restore ? 0 : rescue_grace(&site->job->policy, wish->index);
    struct hook_message message = {wish->kind, wish->index, wish->from,
                                   owner > 0 || is_restore    ? fmin(wish->to, owner + grace)
                                   : wish->index == HR_MEMORY ? fmin(wish->to, site->first_bytes + grace)
                                                              : wish->to};
    bool undoes_lowering = is_restore && wish->index == HR_MEMORY && site->monitor->deadline.was_lowered;
    const char *refusal = (is_restore ? owner : grace) == 0 ? "the site allows no more"
                          : undoes_lowering                 ? "the scheduler has lowered the limit"
                          : checks[wish->index]             ? checks[wish->index](site, &message)
                                                            : NULL;
    char whom[160];
    site->was_asked[wish->index] |= !is_restore;
    message.kind = HOOK_RAISE;
    TEXT_SET(whom, "job %s of %s ", site->job->context.job_id, site->job->context.user);
    bool is_granted = !refusal && call_root(site, &message);
    if (refusal) {
        message = (struct hook_message){HOOK_REPLY, wish->index};
        TEXT_SET(message.text, "%s", refusal);
    }
    message.kind = is_restore ? HOOK_RESTORE : HOOK_REPLY;
    hook_send(HOOK_PEER_FD, &message);
    if (is_granted && is_restore)
        sampler_note(&site->monitor->sampler, VOLUME_SILENT, "resize", "%sgot back %s: %s -> %s", whom,
                     hr_resource_describe(wish->index)->noun, amount_format(wish->index, message.from).text,
                     amount_format(wish->index, message.to).text);
    else if (is_granted)
        rescue_apply(&site->monitor->sampler, &message, whom);
    else
        clock_sleep(REFUSAL_SEC);
}

/* Users can write any comment, so it earns at most the policy's factor times what the job started with. */
static void bound_owner(struct site_monitor *site, double cgroup_bytes) {
    struct job_status status = {0};
    double factor = site->job->policy.of[POLICY_RESIZE_FACTOR].number;
    ask(site, TOPIC_END, &status);
    double owner_bytes = tries_owner(&site->job->tries, HR_MEMORY) *
                         (site->job->tries.basis == MEMORY_PER_CPU ? status.cpus : 1);
    if (owner_bytes > status.memory_bytes && status.memory_bytes > 0)
        site->owner[HR_MEMORY] = cgroup_bytes * fmin(owner_bytes / status.memory_bytes, factor);
    site->owner[HR_TIME] = fmin(tries_owner(&site->job->tries, HR_TIME), factor * status.limit_sec);
}

/* With no user monitor, nobody would ask in time. */
static void restore_all(struct site_monitor *site) {
    for (enum hr_resource i = 0; i < TRIED_RESOURCES; i++)
        if (site->owner[i] > 0)
            take_request(site, &(struct hook_message){HOOK_RESTORE, i, .to = site->owner[i]});
}

/* The job's dependents learn how it ended once its epilog returns, so that waits until it has been requeued.
 */
static void settle(struct site_monitor *site, const struct job_status *status) {
    struct hook_message message = {HOOK_SETTLE, .status = status->has_status ? (int)status->status : -1};
    double until_sec = clock_monotonic_sec() + HOOK_SETTLE_SEC;
    bool is_open = hook_send(HOOK_PEER_FD, &message);
    for (message.kind = 0; is_open && message.kind != HOOK_SETTLE && clock_monotonic_sec() < until_sec;)
        is_open = poll(&(struct pollfd){HOOK_PEER_FD, POLLIN}, 1, 1000) == 0 ||
                  hook_receive(HOOK_PEER_FD, &message, 0);
    call_root(site, &(struct hook_message){HOOK_SETTLE});
}

static void note_warning(struct site_monitor *site, enum hr_resource resource) {
    if (!site->was_warned[resource])
        sampler_note(&site->monitor->sampler, VOLUME_SILENT, sampler_warning_kind(resource),
                     "the owner was warned");
    site->was_warned[resource] = true;
}

/* After one bad message the owner is no longer heard, and the record is kept all the same. */
static bool on_wake(struct monitor_client *client) {
    struct site_monitor *site = client->context;
    struct hook_message message;
    double absent_since_sec = site->monitor->presence.absent_since_sec;
    if (client->sources[0].revents) {
        hook_receive(HOOK_ROOT_FD, &site->ending, 0);
        for (int i = 0; i < HR_RESOURCE_COUNT && hook_receive(HOOK_PEER_FD, &message, 0); i++)
            if (message.kind == HOOK_WARNED)
                note_warning(site, message.index);
        return false;
    }
    bool has_message = client->sources[1].revents && hook_receive(HOOK_PEER_FD, &message, 0);
    if (has_message && (message.kind == HOOK_RAISE || message.kind == HOOK_RESTORE)) {
        take_request(site, &message);
    } else if (has_message && message.kind == HOOK_WARNED) {
        note_warning(site, message.index);
    } else if (client->sources[1].revents) {
        client->sources[1].events = 0;
        restore_all(site);
    }
    return site->ending.kind != HOOK_END &&
           (absent_since_sec == 0 || clock_monotonic_sec() < absent_since_sec + ABSENCE_SEC);
}

static bool is_writing(struct site_monitor *site, int patience_ms) {
    if (site->writer_fd >= 0 && poll(&(struct pollfd){site->writer_fd, POLLIN}, 1, patience_ms) != 0) {
        site->was_refused = read(site->writer_fd, &(char){0}, 1) == 1;
        fd_close(&site->writer_fd);
    }
    return site->writer_fd >= 0;
}

static struct site history_of(const struct site_monitor *site) {
    return (struct site){policy_site_history(&site->job->policy),
                         site->job->policy.of[POLICY_SITE_READERS].text};
}

/* A child writes it, since a file server that hangs must not hold up a rescue. It sends a byte if it fails.
 */
static void write_checkpoint(struct site_monitor *site, enum hr_status status) {
    struct record record = site->monitor->record;
    int ends[2];
    if (is_writing(site, status == HR_RUNNING ? 0 : WRITER_PATIENCE_MS) || pipe2(ends, O_CLOEXEC) < 0)
        return;
    sampler_record(&site->monitor->sampler, &record);
    record.run.job.name = record.run.job.label = text_make_printable(site->named.name);
    record.run.status = status;
    record.progress.supervisor = 0;
    if (fork() == 0) {
        struct site history = history_of(site);
        descriptors_keep_only(&ends[1], 1);
        bool failed =
            site_open_writable(&history, &(struct error){""}) < 0 || site_watch(&history, &record) < 0;
        _exit(failed && write(ends[1], "", 1) == 1);
    }
    close(ends[1]);
    site->writer_fd = ends[0];
}

static double on_sample(struct monitor_client *client) {
    struct site_monitor *site = client->context;
    double now_sec = site->monitor->sampler.sampled_sec;
    if (!history_of(site).folder || site->job->scheduler->hooks_run_as_owner)
        return INFINITY;
    /* Root touches the folder only just after its file server has answered. */
    bool shares = !site->has_shared && !is_writing(site, 0) && site->was_refused;
    if (!shares && now_sec < fmax(site->checkpoint_due_sec, FIRST_CHECKPOINT_SEC))
        return INFINITY;
    if (site->checkpoint_due_sec == 0)
        ask(site, TOPIC_NAME, &site->named);
    if (shares)
        call_root(site, &(struct hook_message){HOOK_SHARE});
    site->has_shared |= shares;
    site->checkpoint_due_sec = now_sec + CHECKPOINT_GAP_SEC;
    write_checkpoint(site, HR_RUNNING);
    return site->ending.kind == HOOK_END ? 0 : INFINITY;
}

static void find_end(struct site_monitor *site, struct job_status *status) {
    monitor_stop(site->monitor);
    if (site->ending.kind != HOOK_END) {
        ask(site, TOPIC_END, status);
        status->has_status = true;
        status->status = HR_LOST;
        return;
    }
    site->job->scheduler->read_ending(site->ending.text, status);
    if (tries_owner(&site->job->tries, HR_MEMORY) > 0)
        settle(site, status);
    status->is_ending = site->job->scheduler->topics & TOPIC_END;
    for (int try = 0; try < TRIES && status->is_ending; try++) {
        clock_sleep(FIRST_PAUSE_SEC * (1 << try));
        status->is_ending = false;
        ask(site, TOPIC_END, status);
    }
}

/* The scheduler's times are the ones in its accounts. */
static void complete_record(struct site_monitor *site, struct job_status *status, double cgroup_bytes) {
    struct record *record = &site->monitor->record;
    struct hr_job *job = &record->run.job;
    /* The tracker's copy of the job has no room for more attributes. */
    memcpy(site->attributes, job->extra, job->extra_count * sizeof *job->extra);
    job->extra = site->attributes;
    job->extra_capacity = COUNT_OF(site->attributes);
    ask(site, TOPIC_NAME, status);
    job->label = *status->name ? text_make_printable(status->name) : job->label;
    job->name = task_name(job->label, NULL, site->job->name, sizeof site->job->name);
    job->queue = *status->queue ? text_make_printable(status->queue) : job->queue;
    if (*status->qos)
        hr_job_set(job, &(struct hr_attribute){"qos", status->qos});
    description_set_shape(
        job, &(struct job_shape){status->nodes, .cpus = round(status->cpus * fmax(status->nodes, 1))});
    if (record->part.count > 0) {
        TEXT_SET(site->monitor->id.text, "%012" PRIx64, status->place.run);
        job->id = site->monitor->id.text;
    } else if (status->nodes > 1) {
        record->run.missing_count = (record->run.node_count = (uint32_t)status->nodes) - 1;
    }
    job->requested_bytes = (uint64_t)(status->memory_bytes > 0 ? status->memory_bytes : cgroup_bytes);
    job->requested_sec = status->limit_sec;
    tries_describe(&site->job->tries, &(struct allocation){.cpus = status->cpus}, job);
    /* A requeued job may have started again by now. */
    if (status->used_sec > 0 && status->start_epoch_sec > 0 && status->start_epoch_sec < job->start_sec + 1) {
        job->start_sec = status->start_epoch_sec;
        record->run.runtime_sec = status->used_sec;
    }
}

/* Each job also moves a little of an earlier release's history. */
static int publish(struct site_monitor *site, struct error *error) {
    CLEANUP(site_close) struct site history = history_of(site);
    struct hook_message message = {HOOK_SHARE};
    bool is_shared = call_root(site, &message);
    int result = site_open_writable(&history, error);
    if (result < 0)
        return is_shared ? result : error_set(error, result, "%s: %s", history.folder, message.text);
    if ((result = site_publish(&history, &site->monitor->record)) < 0 ||
        (result = site_migrate(&history, 1)) < 0)
        return error_errno(error, result, "cannot write to the site history in %s", history.folder);
    return 0;
}

/* The filter may have taken the job for one of another account or QOS, so any rule that applies requests
 * counts. */
static bool site_resizes(const struct policy_file *config) {
    for (size_t i = 0; i < config->count; i++)
        if (config->rules[i].key == POLICY_RESIZE && config->rules[i].number == RESIZE_APPLY)
            return true;
    return false;
}

/* Slurm 22.05 does not tell a prolog the QOS. The controller is asked only if a rule depends on it. */
static void find_qos(struct site_monitor *site) {
    const struct policy_file *config = &site->job->policy_file;
    struct job_status status = {0};
    bool is_needed = false;
    for (size_t i = 0; i < config->count; i++)
        is_needed |= config->rules[i].section == SECTION_QOS;
    TEXT_SET(status.qos, "%s", scheduler_variable(site->job->scheduler->qos_variable));
    if (is_needed && !*status.qos)
        ask(site, TOPIC_END, &status);
    TEXT_SET(site->inquiry.job.qos, "%s", status.qos);
}

static bool send_settings(struct site_monitor *site, bool restores, double cgroup_bytes) {
    struct hook_message settings = {HOOK_SETTINGS, .extensions = restores ? MOST_EXTENSIONS : 0};
    for (enum hr_resource i = 0; i < HR_RESOURCE_COUNT; i++)
        settings.graces[i] = rescue_grace(&site->job->policy, i);
    if (restores && tries_owner(&site->job->tries, HR_MEMORY) > 0)
        settings.graces[HR_MEMORY] +=
            fmin(site->job->policy.of[POLICY_RESIZE_FACTOR].number - 1, 1e6) * cgroup_bytes;
    settings.graces[HR_TIME] += restores ? tries_owner(&site->job->tries, HR_TIME) : 0;
    TEXT_SET(settings.text, "%s", site->job->policy.of[POLICY_SITE_HISTORY].text);
    return call_root(site, &settings);
}

int site_monitor_run(struct job_plan *job, struct error *error) {
    struct site_monitor site = {
        job, .inquiry = {{job->scheduler}, .relay = ask_through_root, .context = &site}, .writer_fd = -1};
    struct job_status status = {0};
    TEXT_SET(site.inquiry.job.job_id, "%s", job->context.job_id);
    TEXT_SET(site.inquiry.job.cluster, "%s", job->context.cluster);
    find_qos(&site);
    struct monitor *monitor = site.monitor = job_plan_attach(job, &site.inquiry.job, NULL, false);
    double cgroup_bytes = monitor ? monitor->sampler.effective.of[HR_MEMORY].cgroup : 0;
    site.first_bytes = cgroup_bytes;
    bool restores = tries_are_any(&job->tries) && site_resizes(&job->policy_file);
    if (!monitor || !send_settings(&site, restores, cgroup_bytes))
        return error_set(error, -EIO, "job %s is not watched for the site", job->context.job_id);
    if (restores)
        bound_owner(&site, cgroup_bytes);
    monitor->deadline.asks = false;
    monitor->sampler.effective.action = ACTION_OBSERVE;
    monitor->journal.log_fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
    monitor->journal.to_syslog = job->policy.of[POLICY_SYSLOG].number;
    if (site.ending.kind != HOOK_END)
        monitor_run(monitor,
                    &(struct monitor_client){
                        {{HOOK_ROOT_FD, POLLIN}, {HOOK_PEER_FD, POLLIN}}, on_wake, on_sample, &site});
    if (site.checkpoint_due_sec > 0)
        write_checkpoint(&site, HR_COMPLETED);
    /* Root has gone. The user monitor then goes by what it sees. */
    if (poll(&(struct pollfd){HOOK_ROOT_FD, 0}, 1, 0) != 0)
        return 0;
    find_end(&site, &status);
    monitor->record.part.index = status.place.index;
    monitor->record.part.count = status.place.count;
    /* A step's cgroup takes its count of OOM kills with it. The scheduler tells of them, but not of the node.
     */
    if (status.had_oom && status.place.count > 0 &&
        (double)monitor->probe.reading.peak_bytes > cgroup_bytes / 2) {
        status.has_status = true;
        status.status = HR_OOM;
    }
    monitor_judge(monitor, &(struct outcome){status.has_status, status.has_wait_status, status.status,
                                             status.wait_status});
    bool is_published = history_of(&site).folder && !job->scheduler->hooks_run_as_owner &&
                        (!status.is_other_node || status.place.count > 0);
    if (is_published)
        complete_record(&site, &status, cgroup_bytes);
    hook_send(HOOK_PEER_FD,
              &(struct hook_message){HOOK_END, status.had_oom,
                                     .status = status.has_status ? (int)status.status : -1,
                                     .wait_status = status.has_wait_status ? status.wait_status : -1});
    return is_published ? publish(&site, error) : 0;
}
