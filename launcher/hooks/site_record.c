/* The site monitor's record of a job: checkpoints while it runs, and the run in the site's history. */
#include "hooks/site_state.h"

#include "history/site.h"
#include "history/site_batch.h"
#include "monitor/describe.h"
#include "os/cleanup.h"
#include "os/descriptors.h"
#include "os/site_layout.h"
#include "text/task_name.h"
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

/* For `top --site`. Most jobs that end sooner than the first are over before anybody looks. */
#define FIRST_CHECKPOINT_SEC 5.0
#define CHECKPOINT_GAP_SEC 30.0
#define WRITER_PATIENCE_MS 1000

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
void site_record_checkpoint(struct site_monitor *site, enum hr_status status) {
    struct record record = site->monitor->record;
    int ends[2];
    if (geteuid() == SITE_NOBODY || is_writing(site, status == HR_RUNNING ? 0 : WRITER_PATIENCE_MS) ||
        pipe2(ends, O_CLOEXEC) < 0)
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

double site_record_on_sample(struct monitor_client *client) {
    struct site_monitor *site = client->context;
    double now_sec = site->monitor->sampler.sampled_sec;
    if (!history_of(site).folder || site->job->scheduler->hooks_run_as_owner)
        return INFINITY;
    /* Root touches the folder only just after its file server has answered. */
    bool shares = !site->has_shared && !is_writing(site, 0) && site->was_refused;
    if (!shares && now_sec < fmax(site->checkpoint_due_sec, FIRST_CHECKPOINT_SEC))
        return INFINITY;
    if (site->checkpoint_due_sec == 0)
        site_ask(site, TOPIC_NAME, &site->named);
    if (shares)
        site_call_root(site, &(struct hook_message){HOOK_SHARE});
    site->has_shared |= shares;
    site->checkpoint_due_sec = now_sec + CHECKPOINT_GAP_SEC;
    site_record_checkpoint(site, HR_RUNNING);
    return site->ending.kind == HOOK_END ? 0 : INFINITY;
}

/* The scheduler's times are the ones in its accounts. */
void site_record_complete(struct site_monitor *site, struct job_status *status) {
    struct record *record = &site->monitor->record;
    struct hr_job *job = &record->run.job;
    /* The tracker's copy of the job has no room for more attributes. */
    memcpy(site->attributes, job->extra, job->extra_count * sizeof *job->extra);
    job->extra = site->attributes;
    job->extra_capacity = COUNT_OF(site->attributes);
    site_ask(site, TOPIC_NAME, status);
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
    job->requested_bytes = (uint64_t)(status->memory_bytes > 0 ? status->memory_bytes : site->first_bytes);
    job->requested_sec = status->limit_sec;
    tries_describe(&site->job->tries, &(struct allocation){.cpus = status->cpus}, job);
    /* A requeued job may have started again by now. */
    if (status->used_sec > 0 && status->start_epoch_sec > 0 && status->start_epoch_sec < job->start_sec + 1) {
        job->start_sec = status->start_epoch_sec;
        record->run.runtime_sec = status->used_sec;
    }
}

/* Each job also moves a little of an earlier release's history. */
int site_record_publish(struct site_monitor *site, struct error *error) {
    if (geteuid() == SITE_NOBODY)
        return error_set(error, -EPERM, SITE_NO_ACCOUNT);
    CLEANUP(site_close) struct site history = history_of(site);
    struct hook_message message = {HOOK_SHARE};
    bool is_shared = site_call_root(site, &message);
    int result = site_open_writable(&history, error);
    if (result < 0)
        return is_shared ? result : error_set(error, result, "%s: %s", history.folder, message.text);
    if ((result = site_publish(&history, &site->monitor->record)) < 0 ||
        (result = site_migrate(&history, 1)) < 0)
        return error_errno(error, result, "cannot write to the site history in %s", history.folder);
    return 0;
}
