#include "estimate/resize.h"

#include "os/cleanup.h"
#include "os/clock.h"
#include "os/environment.h"
#include "scheduler/inquiry.h"
#include "scheduler/sbatch.h"
#include <math.h>
#include <string.h>

#define ANSWER_SEC 10.0

/* A reservation this far ahead may be met by a job that first has to wait. */
#define LONG_WAIT_SEC (7 * 86400.0)

/* Whether a line of the script that is no comment has the word. */
static bool script_has(const struct submission *submission, const char *word) {
    for (const char *line = submission->text; line && *line; line += *line == '\n') {
        const char *start = line + strspn(line, " \t");
        line = strchrnul(line, '\n');
        if (*start != '#' && memmem(start, (size_t)(line - start), word, strlen(word)))
            return true;
    }
    return false;
}

bool resize_is_declined(const struct submission *submission) {
    const char *comment = submission_option(submission, "comment");
    return (comment && strcasestr(comment, OPT_OUT_COMMENT)) ||
           strcasecmp(environment_text(OPT_OUT_VARIABLE), "off") == 0;
}

void resize_describe(const struct submission *submission, struct hr_job *job) {
    const struct directives *directives = &submission->directives;
    struct hr_request request = directives_request(directives);
    job->label = directives->name;
    job->queue = *directives->queue ? directives->queue : NULL;
    job->start_sec = clock_epoch_sec();
    job->cpus = request.cpus;
    description_set_shape(job, &directives->shape);
    job->requested_bytes = request.memory_bytes;
    job->requested_sec = request.time_sec;
    if (*directives->account)
        hr_job_set(job, &(struct hr_attribute){"account", directives->account});
    if (*directives->qos)
        hr_job_set(job, &(struct hr_attribute){"qos", directives->qos});
}

int resize_ask_site(struct resize *resize, struct error *error) {
    int result =
        resize->knows_site ? 0 : requeue_ask_site(&resize->site, resize->submission->directives.queue, error);
    resize->knows_site = result == 0;
    return result;
}

static const char *retry_obstacle(const struct resize *resize) {
    const struct submission *submission = resize->submission;
    if (submission_option(submission, "no-requeue") ||
        !(resize->site.requeues_by_default || submission_option(submission, "requeue")))
        return "the job may not be requeued";
    if (resize->by_hooks && !resize->site.has_hooks)
        return "no Prolog and Epilog are set, which would give it back";
    return resize->site.against_both;
}

static double memory_shares(const struct resize *resize) {
    double cpus = directives_request(&resize->submission->directives).cpus;
    return resize->tries.basis == MEMORY_PER_CPU ? fmax(cpus, 1) : 1;
}

/* Slurm refuses a step that asks for more than its job has, and a failure of that kind is never retried. */
static const char *memory_obstacle(const struct resize *resize) {
    const struct submission *submission = resize->submission;
    struct hr_request request = directives_request(&submission->directives);
    const struct job_shape *shape = &submission->directives.shape;
    if (submission->directives.is_exclusive)
        return "the job has its nodes to itself";
    if (!submission->text || script_has(submission, "--mem") || script_has(submission, "SLURM_MEM_PER"))
        return submission->text ? "the script itself goes by that figure" : "the script cannot be seen";
    if (resize->tries.basis == MEMORY_PER_CPU && shape->nodes == 0 && shape->tasks > 1)
        return "its number of nodes is not known";
    if (!resize->by_hooks && shape->nodes > 1)
        return "only the first node would be watched";
    if (!resize->by_hooks &&
        (resize->site.kills_whole_steps || submission_option(submission, "oom-kill-step")))
        return "under OOMKillStep nothing would be left to requeue the job";
    if (resize->site.most_cpu_bytes > 0 &&
        (double)request.memory_bytes > resize->site.most_cpu_bytes * request.cpus)
        return "MaxMemPerCPU would take CPUs away with it";
    return resize->site.against_memory;
}

static const char *time_obstacle(const struct resize *resize) {
    const struct submission *submission = resize->submission;
    if (submission_option(submission, "signal") || submission_option(submission, "time-min") ||
        submission_option(submission, "deadline") || script_has(submission, "END_TIME") ||
        script_has(submission, "TimeLimit") || script_has(submission, "%L"))
        return "the job itself goes by its time limit";
    if (resize->by_hooks &&
        requeue_next_reservation_sec() < clock_epoch_sec() + LONG_WAIT_SEC + submission->directives.time_sec)
        return "a reservation could stop it from being given back";
    return NULL;
}

static const char *find_obstacle(const struct resize *resize, enum hr_resource resource) {
    const char *obstacle = retry_obstacle(resize);
    return obstacle ? obstacle : resource == HR_MEMORY ? memory_obstacle(resize) : time_obstacle(resize);
}

bool resize_may_lower_time(const struct resize *resize) {
    return !find_obstacle(resize, HR_TIME);
}

/* Returns why a lower request is not tried, or NULL. */
static const char *take_lower(struct resize *resize, enum hr_resource resource,
                              const struct hr_tries *decided, double owner) {
    const char *obstacle = resize->is_advice ? NULL : find_obstacle(resize, resource);
    if (obstacle)
        return obstacle;
    double shares = resource == HR_MEMORY ? memory_shares(resize) : 1,
           step = resource == HR_MEMORY ? MIB : 60;
    double least = resize->most_factor > 0 ? owner / resize->most_factor : 0,
           *amounts = resize->tries.of[resource].amounts;
    size_t count = 0;
    for (size_t i = 0; i < decided->count; i++) {
        amounts[count] = step * ceil(fmax(decided->amounts[i], least) / shares / step);
        count += amounts[count] < owner / shares && (count == 0 || amounts[count] > amounts[count - 1]);
    }
    amounts[count] = owner / shares;
    resize->tries.of[resource].count = count ? count + 1 : 0;
    return count ? NULL : "there is little to gain";
}

static void take_decision(struct resize *resize, enum hr_resource resource, const struct sizing *sizing,
                          double owner) {
    const struct hr_tries *decided = &sizing->tries[resource];
    const char *obstacle = NULL;
    double shares = resource == HR_MEMORY ? memory_shares(resize) : 1;
    if (decided->reason == HR_TRIES_LOWERED) {
        obstacle = take_lower(resize, resource, decided, owner);
    } else if (decided->reason == HR_TRIES_RAISED && resource == HR_MEMORY && resize->by_hooks &&
               !resize->is_advice) {
        obstacle = "it is likely too little, but a limit of the site's might refuse more";
    } else if (decided->reason == HR_TRIES_RAISED) {
        resize->tries.of[resource].amounts[0] = decided->amounts[0] / shares;
        resize->tries.of[resource].count = 1;
    }
    resize->is_changed[resource] = resize->tries.of[resource].count > 0;
    const char *noun = hr_resource_describe(resource)->noun,
               *evidence = strchr(sizing->reasons[resource], ':');
    if (obstacle)
        TEXT_SET(resize->reasons[resource], "%s left at %s: %s", noun, amount_format(resource, owner).text,
                 obstacle);
    else if (resize->is_changed[resource])
        TEXT_SET(resize->reasons[resource], "%s %s from %s to %s%s", noun,
                 decided->reason == HR_TRIES_RAISED ? "raised" : "lowered",
                 amount_format(resource, owner).text,
                 amount_format(resource, resize->tries.of[resource].amounts[0] * shares).text,
                 evidence ? evidence : "");
    else if (owner > 0)
        TEXT_SET(resize->reasons[resource], "%s", sizing->reasons[resource]);
}

static int ask_limits(const struct resize *resize, struct hr_request *most, struct error *error) {
    const struct directives *directives = &resize->submission->directives;
    struct inquiry inquiry = {{&scheduler_slurm}, *directives->qos ? directives->qos : NULL, ANSWER_SEC};
    struct job_status status = {0};
    struct hr_cluster cluster = {0};
    TEXT_SET(inquiry.job.queue, "%s", resize->site.partition);
    inquiry_advance(&inquiry, TOPIC_SITE_LIMIT, &status);
    inquiry_reset(&inquiry);
    int result = slurm_describe(resize->site.partition, &cluster, error);
    *most = (struct hr_request){.memory_bytes = (uint64_t)cluster.node.bytes,
                                .time_sec = status.most_sec > 0 ? status.most_sec : directives->time_sec};
    most->time_sec = isinf(most->time_sec) ? 0 : most->time_sec;
    return result;
}

/* `scontrol` cannot change a request for memory by the GPU, so that is no request to size. */
int resize_decide(struct resize *resize, const struct hr_job *job, const struct policy *policy,
                  struct error *error) {
    CLEANUP(history_release) struct history *history = NULL;
    struct sizing_terms terms = {.can_retry = true};
    struct sizing sizing;
    struct hr_job asked = *job;
    resize->tries.basis = directives_form(&resize->submission->directives).basis;
    if (resize->tries.basis == MEMORY_PER_GPU)
        asked.requested_bytes = 0;
    int result = history_open(&history, error);
    if (result == 0)
        history_use_site(history, policy_site_history(policy));
    if (result < 0 || (result = sizing_of_job(&sizing, history, &asked, &terms, error)) < 0)
        return result;
    if ((sizing.tries[HR_MEMORY].count || sizing.tries[HR_TIME].count) &&
        (result = resize_ask_site(resize, error)) < 0)
        return result;
    if ((sizing.tries[HR_MEMORY].reason == HR_TRIES_RAISED ||
         sizing.tries[HR_TIME].reason == HR_TRIES_RAISED) &&
        ((result = ask_limits(resize, &terms.most, error)) < 0 ||
         (result = sizing_of_job(&sizing, history, &asked, &terms, error)) < 0))
        return result;
    take_decision(resize, HR_MEMORY, &sizing, (double)asked.requested_bytes);
    take_decision(resize, HR_TIME, &sizing, asked.requested_sec);
    return 0;
}

struct request_text resize_options(const struct resize *resize) {
    struct request_text line = {""};
    for (enum hr_resource i = 0; i < TRIED_RESOURCES; i++)
        if (resize->is_changed[i])
            TEXT_ADD(line.text, "%s%s", *line.text ? " " : "",
                     tries_option(&resize->tries, i, resize->tries.of[i].amounts[0]).text);
    return line;
}
