/* The site monitor's record of a job: checkpoints while it runs, and the run in the site's history. */
#include "slurm/hooks/monitors.h"

#include "history/site.h"
#include "job/describe.h"
#include "os/cleanup.h"
#include "os/clock.h"
#include "os/descriptors.h"
#include "os/site_layout.h"
#include "slurm/slurm.h"
#include "text/names.h"
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#define CHECKPOINT_GAP_SEC 30.0
#define WRITER_PATIENCE_MS 1000

/* The node's process looks at each job every two seconds at least. */
#define NODE_SILENCE_SEC 10.0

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

static void read_hooks(struct request_text hooks[3]) {
    static const char *const keys[] = {"Prolog", "TaskProlog", "Epilog"};
    AUTO_FREE char *settings = slurm_settings_read(slurm_config_path());
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        hooks[i] = slurm_setting(settings ? settings : "", keys[i]);
}

void site_record_begin(struct site_monitor *site) {
    if (site->job->booked.ledger)
        read_hooks(site->hooks);
}

/* This job shows that the hooks work for as long as the settings are those that it started with. */
static int mark_node(const struct site_monitor *site, struct site *history) {
    const struct ledger_job *ledger = site->job->booked.ledger;
    struct request_text hooks[COUNT_OF(site->hooks)];
    if (!ledger || !ledger->has_task_hook || !ledger->has_begun ||
        clock_monotonic_sec() > ledger->seen_at + NODE_SILENCE_SEC ||
        !(ledger->is_listed || ledger->is_top_up))
        return 0;
    read_hooks(hooks);
    for (size_t i = 0; i < COUNT_OF(hooks); i++)
        if (strcmp(hooks[i].text, site->hooks[i].text) != 0)
            return 0;
    return site_mark_node(history, ledger->context.node,
                          ledger->slurm_bytes > 0 ? slurm_settings_of_cgroups().factor : 1);
}

/* The scheduler is asked only if the node has not been told. */
static void find_name(struct site_monitor *site) {
    const struct ledger_job *ledger = booked_job_listing(&site->job->booked);
    struct job_status status = {0};
    if (!ledger && !*site->name)
        site_ask(site, TOPIC_NAME, &status);
    if (!*site->name)
        TEXT_SET(site->name, "%s", ledger ? ledger->name : status.name);
    text_make_printable(site->name);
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
    record.run.job.name = record.run.job.label = site->name;
    record.run.status = status;
    record.progress.supervisor = 0;
    if (fork() == 0) {
        struct site history = history_of(site);
        descriptors_keep_only(&ends[1], 1);
        bool failed =
            site_open_writable(&history, &(struct error){""}) < 0 || mark_node(site, &history) < 0 ||
            (site->checkpoint_due_sec > SITE_FIRST_CHECKPOINT_SEC && site_watch(&history, &record) < 0);
        _exit(failed && write(ends[1], "", 1) == 1);
    }
    close(ends[1]);
    site->writer_fd = ends[0];
}

double site_record_on_sample(struct monitor_client *client) {
    struct site_monitor *site = client->context;
    double now_sec = site->monitor->sampler.sampled_sec;
    bool is_listed = booked_job_listing(&site->job->booked);
    booked_job_follow(&site->job->booked, site->monitor);
    if (is_listed && !*site->name) {
        find_name(site);
        site->monitor->plan.job.name = site->name;
    }
    if (!history_of(site).folder || site->job->scheduler->hooks_run_as_owner)
        return INFINITY;
    /* Root touches the folder only just after its file server has answered. */
    bool shares = !site->has_shared && !is_writing(site, 0) && site->was_refused;
    bool is_young = now_sec < SITE_FIRST_CHECKPOINT_SEC;
    if (!shares && (now_sec < site->checkpoint_due_sec || (is_young && !is_listed)))
        return CHECKPOINT_GAP_SEC;
    if (!is_young)
        find_name(site);
    if (shares)
        site_call_root(site, &(struct hook_message){HOOK_SHARE});
    site->has_shared |= shares;
    site->checkpoint_due_sec = is_young ? SITE_FIRST_CHECKPOINT_SEC : now_sec + CHECKPOINT_GAP_SEC;
    site_record_checkpoint(site, HR_RUNNING);
    return site->ending.kind == HOOK_END ? 0 : CHECKPOINT_GAP_SEC;
}

/* The scheduler's times are the ones in its accounts. */
void site_record_complete(struct site_monitor *site, struct job_status *status) {
    struct record *record = &site->monitor->record;
    struct hr_job *job = &record->run.job;
    /* The tracker's copy of the job has no room for more attributes. */
    memcpy(site->attributes, job->extra, job->extra_count * sizeof *job->extra);
    job->extra = site->attributes;
    job->extra_capacity = COUNT_OF(site->attributes);
    find_name(site);
    job->label = *status->name ? text_make_printable(status->name) : *site->name ? site->name : job->label;
    job->name = task_name(job->label, NULL, site->job->name, sizeof site->job->name);
    job->queue = *status->queue ? text_make_printable(status->queue) : job->queue;
    if (*status->array_task)
        hr_job_set(job, &(struct hr_attribute){"job_id", status->array_task});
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
    booked_job_describe(&site->job->booked, job);
    if (site->job->booked.ledger)
        hr_job_set(job, &(struct hr_attribute){"steps", NULL, site->job->booked.ledger->steps});
    /* A requeued job may have started again by now. */
    if (status->used_sec > 0 && status->start_epoch_sec > 0 && status->start_epoch_sec < job->start_sec + 1) {
        job->start_sec = status->start_epoch_sec;
        record->held_sec =
            fmin(site->job->booked.held_sec < 1 ? 0 : site->job->booked.held_sec, status->used_sec);
        record->run.runtime_sec = status->used_sec - record->held_sec;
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
    if (site->job->booked.ledger && site->job->booked.ledger->is_top_up)
        return mark_node(site, &history);
    if ((result = site_publish(&history, &site->monitor->record)) < 0 ||
        (result = site_migrate(&history, 1)) < 0)
        return error_errno(error, result, "cannot write to the site history in %s", history.folder);
    return 0;
}
