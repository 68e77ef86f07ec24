#include "hooks/restore.h"

#include "os/clock.h"
#include "scheduler/inquiry.h"
#include "scheduler/requeue.h"
#include <math.h>

/* Memory is asked for before it is needed, since a raise takes a moment and an OOM none. */
#define NEAR_SHARE 0.8
#define FASTEST_BYTES_PER_SEC (1.0 * GIB)
#define LEAST_GAP_SEC 0.2
#define MOST_GAP_SEC 1.0
#define REFUSAL_GAP_SEC 5.0

/* Time is asked for well ahead of the moment at which the job would be requeued. */
#define LEAST_LEAD_SEC 30.0
#define LEAD_SHARE 0.05

/* A limit follows the forecast down with this much to spare, for a gain worth a call on the controller. */
#define TIME_MARGIN 1.5
#define WORTH_SHARE 0.7
#define LEAST_RUNS 5
#define LOWER_GAP_SEC 300.0
#define ANSWER_SEC 20.0

void restore_init(struct restore *restore, const struct tries *tries, struct monitor *monitor, pid_t task,
                  bool is_first_node) {
    *restore = (struct restore){.monitor = monitor};
    retry_init(&restore->retry, tries, &monitor->plan.allocation, task);
    restore->retry.ask_sec = is_first_node ? restore->retry.ask_sec : INFINITY;
    monitor->deadline.least_sec = tries_owner(tries, HR_TIME);
    if (retry_is_lowered(&restore->retry, HR_MEMORY))
        deadline_allow_memory(&monitor->sampler,
                              (uint64_t)tries_owner_on(tries, HR_MEMORY, &restore->retry.job));
}

static void requeue(struct restore *restore, const struct retry_cause *cause) {
    struct error line;
    retry_requeue(&restore->retry, cause, &line);
    if (restore->retry.is_over)
        sampler_note(&restore->monitor->sampler, VOLUME_ALWAYS, "requeue", "%s", line.text);
}

static void ask_for(struct restore *restore, enum hr_resource resource, double amount) {
    hook_send(HOOK_PEER_FD, &(struct hook_message){HOOK_RESTORE, resource, .to = amount});
    restore->due_sec[resource] = INFINITY;
}

/* A limit that the scheduler has lowered since was meant to be low, and is not given back. */
static double follow_memory(struct restore *restore, const struct sampler *sampler) {
    double limit_bytes = retry_limit(&restore->retry, HR_MEMORY),
           need_bytes = (double)sampler->probe->reading.need_bytes;
    double likely_bytes =
        fmax(need_bytes / NEAR_SHARE, sampler->forecast.similar_runs ? sampler->forecast.peak_bytes.p50 : 0);
    if ((likely_bytes > limit_bytes || sampler->is_stalled) && !restore->monitor->deadline.was_lowered &&
        sampler->sampled_sec >= restore->due_sec[HR_MEMORY])
        ask_for(restore, HR_MEMORY, fmax(2 * limit_bytes, likely_bytes / NEAR_SHARE));
    return fmax((limit_bytes - need_bytes) / FASTEST_BYTES_PER_SEC, LEAST_GAP_SEC);
}

/* A reservation that is made later, or hidden from the owner, is met by requeuing. */
static void lower_time(struct restore *restore, struct sampler *sampler, double limit_sec) {
    struct retry *retry = &restore->retry;
    struct inquiry inquiry = {retry->job, .wait_sec = ANSWER_SEC};
    struct job_status status = {0};
    struct error ignored;
    double owner_sec = tries_owner(&retry->tries, HR_TIME);
    restore->lower_due_sec = sampler->sampled_sec + LOWER_GAP_SEC;
    inquiry_advance(&inquiry, TOPIC_EXTENSION | TOPIC_SITE_LIMIT, &status);
    inquiry_reset(&inquiry);
    if (fmin(status.free_sec, status.most_sec) < owner_sec || status.limit_sec > owner_sec ||
        requeue_lower_time(retry->job.job_id, limit_sec, &ignored) < 0)
        return;
    sampler_note(sampler, VOLUME_SILENT, "resize", "the time limit follows the forecast: %s -> %s",
                 duration_format(status.limit_sec).text, duration_format(limit_sec).text);
    retry->ask_sec = 0;
}

static void follow_time(struct restore *restore, struct sampler *sampler) {
    const struct retry *retry = &restore->retry;
    const struct hr_forecast *forecast = &sampler->forecast;
    double limit_sec = retry->limits[HR_TIME], left_sec = retry->deadline_sec - clock_monotonic_sec();
    double ample_sec = 60 * ceil((TIME_MARGIN * forecast->runtime_sec.p90 + 2 * LEAST_LEAD_SEC) / 60);
    bool is_firm =
        forecast->completed_runs >= LEAST_RUNS && sampler->sampled_sec > forecast->runtime_sec.p50 / 10;
    if (limit_sec == 0 || sampler->sampled_sec < restore->due_sec[HR_TIME])
        return;
    if (retry_is_lowered(retry, HR_TIME) && left_sec < fmax(LEAST_LEAD_SEC, LEAD_SHARE * limit_sec))
        ask_for(restore, HR_TIME, 2 * limit_sec);
    else if (retry_is_lowered(retry, HR_TIME) && is_firm && forecast->runtime_sec.p50 > limit_sec)
        ask_for(restore, HR_TIME, ample_sec);
    else if (is_firm && retry->job.try == 0 && ample_sec < WORTH_SHARE * limit_sec &&
             sampler->sampled_sec >= restore->lower_due_sec)
        lower_time(restore, sampler, ample_sec);
}

/* A job that is being cancelled may still run out of memory, and must not be brought back. */
static bool is_being_ended(struct retry *retry) {
    struct inquiry inquiry = {retry->job, .wait_sec = ANSWER_SEC};
    struct job_status status = {0};
    inquiry_advance(&inquiry, TOPIC_END, &status);
    inquiry_reset(&inquiry);
    return status.is_ending || status.has_status;
}

double restore_follow(struct restore *restore) {
    struct retry *retry = &restore->retry;
    struct sampler *sampler = &restore->monitor->sampler;
    struct retry_cause cause;
    if (retry->is_over)
        return INFINITY;
    if (retry_check_memory(retry, &cause) || retry_check_time(retry, &cause)) {
        if (cause.status == HR_OOM && is_being_ended(retry) && probe_has_processes(sampler->probe))
            retry->is_over = true;
        else
            requeue(restore, &cause);
        return MOST_GAP_SEC;
    }
    if (retry->tries.of[HR_TIME].count)
        follow_time(restore, sampler);
    return retry_is_lowered(retry, HR_MEMORY) ? fmin(follow_memory(restore, sampler), MOST_GAP_SEC)
           : retry_is_lowered(retry, HR_TIME) ? REFUSAL_GAP_SEC
                                              : INFINITY;
}

void restore_take_reply(struct restore *restore, const struct hook_message *reply) {
    struct sampler *sampler = &restore->monitor->sampler;
    enum hr_resource resource = reply->index;
    if (resource >= TRIED_RESOURCES)
        return;
    restore->due_sec[resource] = sampler->sampled_sec + (reply->to > reply->from ? 0 : REFUSAL_GAP_SEC);
    if (reply->to <= reply->from)
        return;
    sampler_note(sampler, VOLUME_SILENT, "resize", "%s was given back: %s -> %s",
                 hr_resource_describe(resource)->noun, amount_format(resource, reply->from).text,
                 amount_format(resource, reply->to).text);
    retry_take_raise(&restore->retry, resource, reply->from, reply->to);
    restore->lower_due_sec = INFINITY;
}

void restore_settle(struct restore *restore, bool was_oom) {
    struct retry_cause cause;
    restore->retry.oom.count += was_oom;
    if (retry_check_memory(&restore->retry, &cause))
        requeue(restore, &cause);
}
