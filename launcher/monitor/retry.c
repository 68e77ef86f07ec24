#include "monitor/retry.h"

#include "monitor/memory_error.h"
#include "os/clock.h"
#include "scheduler/inquiry.h"
#include "scheduler/requeue.h"
#include <math.h>
#include <string.h>
#include <unistd.h>

/* A short job costs the controller nothing. No limit is under a minute. */
#define FIRST_QUESTION_SEC 5.0
#define QUESTION_GAP_SEC 5.0
#define ANSWER_SEC 20.0

/* After a timeout the job's dependents have lost it, so it is requeued this long before. */
#define LEAST_LEAD_SEC 10.0
#define MOST_LEAD_SEC 120.0
#define LEAD_SHARE 0.01

/* Requeuing now loses the work so far for certain, and waiting loses more of it by chance. Slurm then has the
 * job wait two minutes. */
#define SURE_CHANCE 0.95
#define LEAST_CHANCE 0.7
#define CAUTION 1.5
#define RESTART_SEC 120.0

/* A site that quietly undoes each new request would otherwise have the job run for ever. */
#define MOST_TRIES 20

void retry_init(struct retry *retry, const struct tries *tries, const struct allocation *job, pid_t task) {
    struct cgroup_place place = {0};
    enum request_syntax syntax;
    *retry = (struct retry){*tries, *job, .ask_sec = clock_monotonic_sec() + FIRST_QUESTION_SEC};
    retry->job.scheduler = &scheduler_slurm;
    retry->is_over = job->try >= MOST_TRIES;
    retry->is_inside = task == getpid();
    retry->limits[HR_MEMORY] = (double)job->memory_bytes / tries_shares(tries, HR_MEMORY, job);
    bool is_found = retry_is_lowered(retry, HR_MEMORY) && hierarchy_find(task, &place) == 0 && place.version;
    oom_events_open(&retry->oom, &place,
                    is_found ? scheduler_find_in_cgroup(hierarchy_name(&place), &syntax) : 0);
}

double retry_limit(const struct retry *retry, enum hr_resource resource) {
    return retry->limits[resource] * tries_shares(&retry->tries, resource, &retry->job);
}

void retry_take_raise(struct retry *retry, enum hr_resource resource, double from, double to) {
    /* A cgroup's limit may be a fixed share more or less than the request, and is raised in whole MiB. */
    retry->limits[resource] = resource == HR_MEMORY ? retry->limits[resource] * (to + MIB) / from : to;
    retry->was_raised |= resource == HR_MEMORY;
    if (resource == HR_TIME)
        retry->deadline_sec += to - from;
}

bool retry_is_lowered(const struct retry *retry, enum hr_resource resource) {
    return !retry->is_over && retry->limits[resource] < tries_owner(&retry->tries, resource);
}

static bool fall_short(struct retry_cause *cause, enum hr_status status, const char *reason) {
    *cause = (struct retry_cause){status};
    TEXT_SET(cause->reason, "%s", reason);
    return true;
}

/* Where the kernel would kill all of the job's processes at once, nothing inside it could requeue it then. */
bool retry_check_memory(struct retry *retry, struct retry_cause *cause) {
    char path[CGROUP_PATH_MAX];
    if (!retry_is_lowered(retry, HR_MEMORY))
        return false;
    if (oom_events_seen(&retry->oom))
        return fall_short(cause, HR_OOM, "it ran out of the memory that headroom asked for");
    if (retry->is_inside && retry->job.shape.nodes > 1)
        fall_short(cause, HR_CANCELLED, "an OOM on its other nodes would not be seen");
    else if (retry->is_inside && group_oom_find(&retry->oom.place, path).cgroup)
        fall_short(cause, HR_CANCELLED, "under memory.oom.group it could not be requeued after an OOM");
    else
        return false;
    cause->needs[HR_MEMORY] = INFINITY;
    return true;
}

static double lead_sec(const struct retry *retry) {
    return fmin(fmax(LEAD_SHARE * retry->limits[HR_TIME], LEAST_LEAD_SEC), MOST_LEAD_SEC);
}

/* The last question comes when the lead begins, since the job may have been extended or suspended. */
static bool ask_time(struct retry *retry) {
    struct inquiry inquiry = {retry->job, .wait_sec = ANSWER_SEC};
    struct job_status status = {0};
    double now_sec = clock_monotonic_sec();
    inquiry_advance(&inquiry, TOPIC_TIME_LEFT | TOPIC_END, &status);
    inquiry_reset(&inquiry);
    retry->ask_sec = now_sec + QUESTION_GAP_SEC;
    retry->is_over |= status.is_ending;
    if (!status.has_time || status.is_ending)
        return false;
    retry->limits[HR_TIME] = status.limit_sec > 0 ? status.limit_sec : INFINITY;
    retry->deadline_sec = now_sec + status.left_sec;
    retry->ask_sec = fmax(retry->deadline_sec - lead_sec(retry), retry->ask_sec - QUESTION_GAP_SEC / 2);
    return status.left_sec <= lead_sec(retry) + 1;
}

/* A job with less room for its cache runs more slowly, and so can miss even its owner's time. */
bool retry_check_time(struct retry *retry, struct retry_cause *cause) {
    if (!(retry->tries.of[HR_TIME].count || retry_is_lowered(retry, HR_MEMORY)) || retry->is_over ||
        clock_monotonic_sec() < retry->ask_sec || !ask_time(retry))
        return false;
    if (retry_is_lowered(retry, HR_TIME))
        return fall_short(cause, HR_TIMEOUT, "it ran out of the time that headroom asked for");
    if (!retry_is_lowered(retry, HR_MEMORY) || !oom_events_limit_was_reached(&retry->oom))
        return false;
    fall_short(cause, HR_TIMEOUT, "it ran out of time, perhaps for want of memory for its cache");
    cause->needs[HR_MEMORY] = INFINITY;
    return true;
}

bool retry_is_doomed(const struct sampler *sampler, enum hr_resource resource, double limit) {
    struct hr_risk risk = hr_forecast_risk(&sampler->forecast, resource);
    struct hr_range range = hr_forecast_range(&sampler->forecast, resource);
    double run_sec = sampler->sampled_sec;
    bool is_costly = risk.chance * risk.at_sec > CAUTION * run_sec + RESTART_SEC;
    return sampler->is_warned[resource] && ((risk.chance >= SURE_CHANCE && range.p10 > limit) ||
                                            (risk.chance >= LEAST_CHANCE && range.p50 > limit && is_costly));
}

bool retry_check_heap(const struct retry *retry, const struct sampler *sampler, const struct record *record,
                      struct retry_cause *cause) {
    const char *setting = record->is_memory_error ? sampler->memory_error.setting : NULL;
    if (!retry_is_lowered(retry, HR_MEMORY) || !setting ||
        memory_error_given_bytes(&sampler->memory_error, sampler->journal->job) > 0)
        return false;
    fall_short(cause, HR_OOM, "its heap was sized by the memory that headroom asked for");
    cause->needs[HR_MEMORY] = INFINITY;
    return true;
}

/* A job that was unusual in one way may be so in the other, so both move on to their next try. */
int retry_requeue(struct retry *retry, const struct retry_cause *cause, struct error *line) {
    const struct tries *tries = &retry->tries;
    const char *job = retry->job.job_id;
    double amounts[TRIED_RESOURCES] = {0};
    char options[2 * sizeof(struct phrase)] = "";
    struct error failure;
    for (enum hr_resource i = 0; i < TRIED_RESOURCES; i++) {
        double limit = retry->limits[i] > 0 ? retry->limits[i] : tries->of[i].amounts[0];
        double need = cause->needs[i] / tries_shares(tries, i, &retry->job);
        if (!retry_is_lowered(retry, i) && !(i == HR_MEMORY && retry->was_raised))
            continue;
        amounts[i] = tries_after(tries, i, fmax(limit, need));
        TEXT_ADD(options, " %s", tries_option(tries, i, amounts[i]).text);
    }
    int result = requeue_hold(job, &failure);
    if (result < 0)
        return error_set(line, result, "%s, and cannot be requeued: %s", cause->reason, failure.text);
    retry->is_over = true;
    if ((result = requeue_release(job, tries, amounts, &failure)) < 0)
        return error_set(line, result, "%s, and is held: submit it again with %s. %s", cause->reason,
                         tries_format(tries, TRIES_MAX).text, failure.text);
    return error_set(line, 0, "%s, so its script runs again from the start with%s", cause->reason, options);
}
