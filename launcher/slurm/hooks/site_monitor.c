/* Watches a job for the site, under an account of its own that the job's owner cannot reach. It keeps the
 * site's record, from the kernel and the scheduler alone, and checks the owner's requests before root does.
 */
#include "slurm/hooks/monitors.h"

#include "os/clock.h"
#include "os/file.h"
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>

bool site_call_root(struct site_monitor *site, struct hook_message *message) {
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
static char *site_ask_through_root(void *site, unsigned command, const char *argument) {
    struct hook_message message = {HOOK_ASK, command};
    struct stat status;
    TEXT_SET(message.text, "%s", argument);
    char *answer = site_call_root(site, &message) && fstat(HOOK_ANSWER_FD, &status) == 0
                       ? malloc((size_t)status.st_size + 1)
                       : NULL;
    if (answer)
        file_reread(HOOK_ANSWER_FD, answer, (size_t)status.st_size + 1);
    return answer;
}

void site_ask(struct site_monitor *site, unsigned topics, struct job_status *status) {
    inquiry_advance(&site->inquiry, topics, status);
    inquiry_reset(&site->inquiry);
}

/* A refusal costs this much, so that a flood of requests cannot keep root busy. */
#define REFUSAL_SEC 0.1

/* The scheduler lets root pass every limit of the site's, so they are checked here. Only the job's first node
 * extends it, so that happens once however many nodes it has. */
static const char *check_time(struct site_monitor *site, struct hook_message *request) {
    struct job_status status = {0};
    if (site->was_asked[HR_TIME])
        return "the site allows no more";
    site_ask(site, TOPIC_EXTENSION | TOPIC_SITE_LIMIT, &status);
    double room_sec = 60 * floor((fmin(status.most_sec, status.free_sec) - status.limit_sec) / 60);
    if (status.is_other_node)
        return "this is not the job's first node";
    if (status.limit_sec == 0 || status.most_sec == 0 || status.free_sec == 0)
        return "the scheduler did not say what the limits are";
    if (room_sec <= 0)
        return status.most_sec <= status.free_sec
                   ? "the job has reached the site's limit (MaxTime or MaxWall)"
                   : "a reservation leaves no room";
    double wished_sec =
        fmin(request->to - request->from, 60 * floor(rescue_grace(&site->job->policy, HR_TIME) / 60));
    request->to = status.limit_sec + fmin(fmax(wished_sec, 0), room_sec);
    request->from = status.limit_sec;
    return NULL;
}

/* Each may cut a request down, or returns why it is refused. */
static const char *(*const checks[HR_RESOURCE_COUNT])(struct site_monitor *,
                                                      struct hook_message *) = {[HR_TIME] = check_time};

/* Of the owner's message, only the resource and the two figures go any further. */
static void site_limits_take_request(struct site_monitor *site, const struct hook_message *wish) {
    struct hook_message message = {HOOK_RAISE, wish->index, wish->from, wish->to};
    const char *refusal = rescue_grace(&site->job->policy, wish->index) == 0 ? "the site allows no more"
                          : checks[wish->index] ? checks[wish->index](site, &message)
                                                : NULL;
    char whom[160];
    site->was_asked[wish->index] = true;
    TEXT_SET(whom, "job %s of %s ", site->job->context.job_id, site->job->context.user);
    bool is_granted = !refusal && site_call_root(site, &message);
    if (refusal) {
        message = (struct hook_message){HOOK_REPLY, wish->index};
        TEXT_SET(message.text, "%s", refusal);
    }
    hook_send(HOOK_PEER_FD, &message);
    if (is_granted)
        rescue_apply(&site->monitor->sampler, &message, whom);
    else
        clock_sleep(REFUSAL_SEC);
}

/* site_limits.c. The first gives root its bounds, and returns whether it took them. */
static bool site_limits_begin(struct site_monitor *site) {
    struct hook_message settings = {HOOK_SETTINGS};
    site->first_bytes = site->monitor->sampler.effective.of[HR_MEMORY].cgroup;
    for (enum hr_resource i = 0; i < HR_RESOURCE_COUNT; i++)
        settings.graces[i] = rescue_grace(&site->job->policy, i);
    TEXT_SET(settings.text, "%s", site->job->policy.of[POLICY_SITE_HISTORY].text);
    return site_call_root(site, &settings);
}

/* With no process of the job in sight and no epilog for this long, the job counts as lost. */
#define ABSENCE_SEC 3600.0

/* The scheduler settles on a status only when the epilog has ended on all of the job's nodes. */
#define FIRST_PAUSE_SEC 1.0
#define TRIES 6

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
    if (has_message && message.kind == HOOK_RAISE) {
        site_limits_take_request(site, &message);
    } else if (has_message && message.kind == HOOK_UNBOOK) {
        site_call_root(site, &(struct hook_message){HOOK_UNBOOK});
    } else if (has_message && message.kind == HOOK_WARNED) {
        note_warning(site, message.index);
    } else if (client->sources[1].revents) {
        client->sources[1].events = 0;
    }
    return site->ending.kind != HOOK_END &&
           (absent_since_sec == 0 || clock_monotonic_sec() < absent_since_sec + ABSENCE_SEC);
}

static void find_end(struct site_monitor *site, struct job_status *status) {
    monitor_stop(site->monitor);
    booked_job_follow(&site->job->booked, site->monitor);
    if (site->ending.kind != HOOK_END) {
        site_ask(site, TOPIC_END, status);
        status->has_status = true;
        status->status = HR_LOST;
        return;
    }
    site->job->scheduler->read_ending(site->ending.text, status);
    status->is_ending = site->job->scheduler->topics & TOPIC_END;
    for (int try = 0; try < TRIES && status->is_ending; try++) {
        clock_sleep(FIRST_PAUSE_SEC * (1 << try));
        status->is_ending = false;
        site_ask(site, TOPIC_END, status);
    }
}

/* Slurm 22.05 does not tell a prolog the QOS. The controller is asked only if a rule depends on it. */
static void find_qos(struct site_monitor *site) {
    const struct policy_file *config = &site->job->policy_file;
    struct job_status status = {0};
    bool is_needed = false;
    for (size_t i = 0; i < config->count; i++)
        is_needed |= config->rules[i].section == SECTION_QOS;
    TEXT_SET(status.qos, "%s", scheduler_variable(site->job->scheduler->qos_variable));
    if (!*status.qos && booked_job_listing(&site->job->booked))
        TEXT_SET(status.qos, "%s", site->job->booked.ledger->qos);
    if (is_needed && !*status.qos)
        site_ask(site, TOPIC_END, &status);
    TEXT_SET(site->inquiry.job.qos, "%s", status.qos);
}

int site_monitor_run(struct job_plan *job, struct error *error) {
    struct site_monitor site = {
        job, .inquiry = {{job->scheduler}, .relay = site_ask_through_root, .context = &site},
        .writer_fd = -1};
    struct job_status status = {0};
    TEXT_SET(site.inquiry.job.job_id, "%s", job->context.job_id);
    TEXT_SET(site.inquiry.job.cluster, "%s", job->context.cluster);
    bool is_top_up = job->booked.ledger && job->booked.ledger->is_top_up;
    if (!is_top_up)
        find_qos(&site);
    struct monitor *monitor = site.monitor = job_plan_attach(job, &site.inquiry.job, NULL, false);
    if (!monitor || !site_limits_begin(&site))
        return error_set(error, -EIO, "job %s is not watched for the site", job->context.job_id);
    site_record_begin(&site);
    if (is_top_up)
        return policy_site_history(&job->policy) ? site_record_publish(&site, error) : 0;
    monitor->deadline.asks = false;
    monitor->sampler.effective.action = ACTION_OBSERVE;
    monitor->journal.log_fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
    monitor->journal.to_syslog = job->policy.of[POLICY_SYSLOG].number;
    if (site.ending.kind != HOOK_END)
        monitor_run(monitor, &(struct monitor_client){{{HOOK_ROOT_FD, POLLIN}, {HOOK_PEER_FD, POLLIN}},
                                                      on_wake,
                                                      site_record_on_sample,
                                                      &site});
    if (site.checkpoint_due_sec > SITE_FIRST_CHECKPOINT_SEC)
        site_record_checkpoint(&site, HR_COMPLETED);
    /* Root has gone. The user monitor then goes by what it sees. */
    if (poll(&(struct pollfd){HOOK_ROOT_FD, 0}, 1, 0) != 0)
        return 0;
    find_end(&site, &status);
    monitor->record.part.index = status.place.index;
    monitor->record.part.count = status.place.count;
    /* A step's cgroup takes its count of OOM kills with it. The scheduler tells of them, but not of the node.
     */
    if (status.had_oom && status.place.count > 0 &&
        (double)monitor->probe.reading.peak_bytes > site.first_bytes / 2) {
        status.has_status = true;
        status.status = HR_OOM;
    }
    monitor_judge(monitor, &(struct outcome){status.has_status, status.has_wait_status, status.status,
                                             status.wait_status});
    bool is_published = policy_site_history(&job->policy) && !job->scheduler->hooks_run_as_owner &&
                        (!status.is_other_node || status.place.count > 0);
    if (is_published)
        site_record_complete(&site, &status);
    hook_send(HOOK_PEER_FD,
              &(struct hook_message){HOOK_END, status.had_oom,
                                     .status = status.has_status ? (int)status.status : -1,
                                     .wait_status = status.has_wait_status ? status.wait_status : -1});
    return is_published ? site_record_publish(&site, error) : 0;
}
