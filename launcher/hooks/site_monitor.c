#include "hooks/site_monitor.h"

#include "hooks/site_state.h"
#include "os/clock.h"
#include <errno.h>
#include <fcntl.h>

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
