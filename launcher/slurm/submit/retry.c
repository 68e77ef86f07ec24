/* Watches a Slurm job that has less than its owner asked for, and requeues it with more before that ends it.
 * It needs no privilege and no sampler, so it still works when the monitor has gone. */
#include "slurm/submit/guard.h"

#include "job/shortfall.h"
#include "os/cleanup.h"
#include "os/clock.h"
#include "scheduler/inquiry.h"
#include "scheduler/notation.h"
#include "slurm/slurm.h"
#include <errno.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

/* For a controller that is busy for a moment. */
#define COMMAND_TRIES 3

static int run_with_retries(const char *const *words, struct error *error) {
    int result = slurm_run(words, NULL, error);
    for (int try = 1; result < 0 && try < COMMAND_TRIES; try++) {
        clock_sleep(0.2 * try);
        result = slurm_run(words, NULL, error);
    }
    return result;
}

static struct phrase job_setting(const char *job) {
    struct phrase phrase;
    TEXT_SET(phrase.text, "JobId=%s", job);
    return phrase;
}

/* Ends a running job and puts it back in the queue. Slurm then sends SIGTERM to each of its processes, and
 * does not start it again until they have all gone. An answer may be lost although the job was requeued, and
 * the next try then finds it pending. */
static int requeue_job(const char *job, struct error *error) {
    int result = slurm_run((const char *[]){"scontrol", "requeue", job, NULL}, NULL, error);
    return result < 0 && strcasestr(error->text, "is pending") ? 0 : result;
}

/* Gives a requeued job these amounts, of which 0 changes nothing. */
static int requeue_update(const char *job, const struct tries *tries, const double amounts[TRIED_RESOURCES],
                          struct error *error) {
    struct phrase id = job_setting(job), settings[TRIED_RESOURCES];
    const char *words[TRIED_RESOURCES + 4] = {"scontrol", "update", id.text}, **next = words + 3;
    for (enum hr_resource i = 0; i < TRIED_RESOURCES; i++) {
        settings[i] = tries_setting(tries, i, amounts[i]);
        if (amounts[i] > 0)
            *next++ = settings[i].text;
    }
    return next > words + 3 ? run_with_retries(words, error) : 0;
}

/* Its owner can release it again. */
static int requeue_hold(const char *job, struct error *error) {
    return run_with_retries((const char *[]){"scontrol", "uhold", job, NULL}, error);
}

/* Before Slurm 23.02 a job is not told its end time. A short one then still costs the controller nothing. */
#define FIRST_QUESTION_SEC 5.0
#define QUESTION_GAP_SEC 5.0
#define ANSWER_SEC 20.0

/* Near the time limit, the controller gets this share of the lead to say whether the limit has moved. It has
 * the rest to answer the requeuing in. */
#define ANSWER_SHARE 0.3

/* A site that quietly undoes each new request would otherwise have the job run for ever. */
#define MOST_TRIES 20

static double lead_sec(const struct retry *retry) {
    return shortfall_lead_sec(REMEDY_REQUEUE, retry->limits[HR_TIME]);
}

static void set_deadline(struct retry *retry, double limit_sec, double left_sec) {
    retry->limits[HR_TIME] = limit_sec;
    retry->deadline_sec = clock_monotonic_sec() + left_sec;
    retry->ask_sec = retry->deadline_sec - lead_sec(retry);
    retry->job.deadline_epoch_sec = isinf(left_sec) ? 0 : clock_epoch_sec() + left_sec;
}

static void read_end_time(struct retry *retry) {
    double start_sec = notation_variable("SLURM_JOB_START_TIME"),
           end_sec = notation_variable("SLURM_JOB_END_TIME");
    if (start_sec > 0 && end_sec > start_sec)
        set_deadline(retry, 60 * fmax(round((end_sec - start_sec) / 60), 1), end_sec - clock_epoch_sec());
}

void retry_init(struct retry *retry, const struct tries *tries, const struct allocation *job) {
    struct cgroup_place place = {0};
    enum request_syntax syntax;
    *retry = (struct retry){*tries, *job, .ask_sec = clock_monotonic_sec() + FIRST_QUESTION_SEC};
    retry->job.scheduler = &scheduler_slurm;
    read_end_time(retry);
    retry->limits[HR_MEMORY] = (double)job->memory_bytes / tries_shares(tries, HR_MEMORY, job);
    bool is_found = tries->of[HR_MEMORY].count > 1 && hierarchy_find(getpid(), &place) == 0 && place.version;
    oom_events_open(&retry->oom, &place,
                    is_found ? scheduler_find_in_cgroup(hierarchy_name(&place), &syntax) : 0);
}

bool retry_is_lowered(const struct retry *retry, enum hr_resource resource) {
    return !retry->is_over && retry->limits[resource] < tries_owner(&retry->tries, resource);
}

static bool fall_short(struct retry_cause *cause, enum hr_status status, const char *reason) {
    *cause = (struct retry_cause){status, .is_fatal = status == HR_OOM};
    TEXT_SET(cause->reason, "%s", reason);
    return true;
}

/* Where Slurm could not remove an attempt's cgroup it uses that again, and would end this attempt as
 * OUT_OF_MEMORY for the kills of the earlier one. It does remove the cgroup of an attempt that ends at once.
 */
bool retry_check_cgroup(const struct retry *retry, struct retry_cause *cause) {
    return retry->job.try > 0 && oom_events_step_had_kill(&retry->oom) &&
           fall_short(cause, HR_CANCELLED, "Slurm still counts the OOM of its last attempt against it");
}

/* Where the kernel would kill all of the job's processes at once, nothing inside it could requeue it then. */
bool retry_check_memory(struct retry *retry, struct retry_cause *cause) {
    char path[CGROUP_PATH_MAX];
    if (!retry_is_lowered(retry, HR_MEMORY))
        return false;
    if (oom_events_seen(&retry->oom))
        return fall_short(cause, HR_OOM, "it ran out of the memory that headroom asked for");
    if (retry->job.shape.nodes > 1)
        fall_short(cause, HR_CANCELLED, "an OOM on its other nodes would not be seen");
    else if (group_oom_find(&retry->oom.place, path).cgroup)
        fall_short(cause, HR_CANCELLED, "under memory.oom.group it could not be requeued after an OOM");
    else
        return false;
    cause->needs[HR_MEMORY] = INFINITY;
    return true;
}

/* Returns whether the controller said how much time the job has left. */
static bool ask_time(struct retry *retry, double wait_sec) {
    struct inquiry inquiry = {retry->job, .wait_sec = wait_sec};
    struct job_status status = {0};
    double asked_sec = clock_monotonic_sec();
    inquiry_advance(&inquiry, TOPIC_END, &status);
    inquiry_reset(&inquiry);
    double limit_sec = status.limit_sec > 0 ? status.limit_sec : INFINITY;
    if (status.start_epoch_sec > 0)
        set_deadline(retry, limit_sec, limit_sec - status.used_sec - (clock_monotonic_sec() - asked_sec));
    retry->ask_sec =
        fmax(retry->ask_sec, asked_sec + QUESTION_GAP_SEC / (status.start_epoch_sec > 0 ? 2 : 1));
    return status.start_epoch_sec > 0;
}

/* The first attempt's deadline is only an estimate, so the question after FIRST_QUESTION_SEC stays due. */
void retry_learn_time(struct retry *retry, double submitted_sec) {
    double ask_sec = retry->ask_sec;
    if (retry->deadline_sec > 0)
        return;
    if (retry->job.try > 0) {
        ask_time(retry, ANSWER_SEC);
    } else if (submitted_sec > 0) {
        set_deadline(retry, submitted_sec, submitted_sec);
        retry->ask_sec = ask_sec;
    }
}

/* A lack of memory moves both requests on, and a lack of time only its own, so the limits show which it was.
 */
struct error retry_notice(const struct retry *retry) {
    static const char *const ordinals[] = {"first", "second", "third", "fourth", "fifth"};
    struct error notice = {""};
    size_t try = (size_t)retry->job.try;
    for (enum hr_resource i = 0; i < TRIED_RESOURCES && try > 0 && !*notice.text; i++) {
        double first = retry->tries.of[i].amounts[0];
        if (retry->tries.of[i].count > 1 && retry->limits[i] > first)
            TEXT_SET(notice.text,
                     "this is the %s attempt: the %s of %s that headroom asked for at first was not enough",
                     try < COUNT_OF(ordinals) ? ordinals[try] : "next",
                     amount_format(i, first * tries_shares(&retry->tries, i, &retry->job)).text,
                     hr_resource_describe(i)->noun);
    }
    return notice;
}

bool retry_is_out_of_time(const struct retry *retry) {
    return retry->deadline_sec > 0 && clock_monotonic_sec() >= retry->deadline_sec - lead_sec(retry) - 1;
}

/* The job may have been extended or suspended, so the controller is asked first. If it does not answer, the
 * guard goes by its own clock. */
static bool has_run_out_of_time(struct retry *retry) {
    if (clock_monotonic_sec() < retry->ask_sec)
        return false;
    bool is_urgent = retry_is_out_of_time(retry);
    bool is_sure = ask_time(retry, is_urgent ? ANSWER_SHARE * lead_sec(retry) : ANSWER_SEC);
    return (is_sure || is_urgent) && !retry->is_over && retry_is_out_of_time(retry);
}

/* A job with less room for its cache runs more slowly, and so can miss even its owner's time. */
bool retry_check_time(struct retry *retry, struct retry_cause *cause) {
    bool matters = retry_is_lowered(retry, HR_MEMORY) || retry_is_lowered(retry, HR_TIME);
    if (!matters || retry->is_over || !has_run_out_of_time(retry))
        return false;
    bool lacks_cache = retry_is_lowered(retry, HR_MEMORY) && oom_events_limit_was_reached(&retry->oom);
    if (!lacks_cache && !retry_is_lowered(retry, HR_TIME))
        return false;
    fall_short(cause, HR_TIMEOUT,
               lacks_cache ? "it ran out of time, perhaps for want of memory for its cache"
                           : "it ran out of the time that headroom asked for");
    cause->needs[HR_MEMORY] = lacks_cache ? INFINITY : 0;
    return true;
}

static int hold(const struct retry *retry, const struct retry_cause *cause, const char *why,
                struct error *line) {
    struct error ignored;
    requeue_hold(retry->job.job_id, &ignored);
    return error_set(line, -EIO, "%s, and is held: submit it again with %s. %s", cause->reason,
                     tries_format(&retry->tries, TRIES_MAX).text, why);
}

/* A job that needs more memory than usual is likely to take longer too, so it gets more of both. */
int retry_requeue(struct retry *retry, const struct retry_cause *cause, struct error *line) {
    const struct tries *tries = &retry->tries;
    const char *job = retry->job.job_id;
    bool lacks_memory = cause->status == HR_OOM || cause->needs[HR_MEMORY] > 0;
    double amounts[TRIED_RESOURCES] = {0};
    char options[2 * sizeof(struct phrase)] = "";
    struct error failure;
    for (enum hr_resource i = 0; i < TRIED_RESOURCES; i++) {
        double limit = retry->limits[i] > 0 ? retry->limits[i] : tries->of[i].amounts[0];
        double need = cause->needs[i] / tries_shares(tries, i, &retry->job);
        bool moves = retry_is_lowered(retry, i) && (i == HR_TIME || lacks_memory);
        if (!moves)
            continue;
        amounts[i] = tries_after(tries, i, fmax(limit, need));
        TEXT_ADD(options, " %s", tries_option(tries, i, amounts[i]).text);
    }
    int result = requeue_job(job, &failure);
    if (result < 0)
        return error_set(line, result, "%s, and cannot be requeued: %s", cause->reason, failure.text);
    retry->is_over = true;
    if (retry->job.try >= MOST_TRIES)
        return hold(retry, cause, "It has started too often.", line);
    if (requeue_update(job, tries, amounts, &failure) < 0)
        return hold(retry, cause, failure.text, line);
    return error_set(line, 0, "%s, so its script runs again from the start with%s", cause->reason, options);
}
