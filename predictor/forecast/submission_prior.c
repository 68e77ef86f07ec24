#include "forecast/submission_prior.h"
#include "model/tuning.h"

static struct submit_context context_of(const struct bucket *bucket, double submit_sec) {
    struct submit_context context = {.known = true};
    double previous_sec = -INFINITY, busy = 0;
    const struct stored_run *ended = NULL;
    for (size_t i = 0; bucket && i < bucket->count; i++) {
        const struct stored_run *run = bucket->runs[i];
        if (run->traits.submit_sec >= submit_sec)
            continue;
        previous_sec = greater(previous_sec, run->traits.submit_sec);
        if (run->status != HR_RUNNING && run->seen_sec <= submit_sec)
            ended = run;
        else
            busy += run->seen_sec - run->runtime_sec < submit_sec;
    }
    context.log_busy = log1p(busy);
    context.log_since_submit = isinf(previous_sec) ? 0 : log(MOMENT_SEC / 2 + submit_sec - previous_sec);
    context.log_since_end = ended ? log(MOMENT_SEC / 2 + submit_sec - ended->seen_sec) : 0;
    context.log_last_runtime = ended ? ended->log_outcome[HR_TIME] : 0;
    return context;
}

struct submission_prior hr_prior_of(const struct hr_predictor *predictor, const struct traits *job) {
    const struct bucket *bucket = hr_store_bucket(predictor, job, BUCKET_USER);
    return (struct submission_prior){bucket, job};
}

static double context_gap(const struct submit_context *a, const struct submit_context *b) {
    return logf((1 + LAST_RUNTIME_WEIGHT * fabsf(a->log_last_runtime - b->log_last_runtime)) *
                (1 + fabsf(a->log_since_submit - b->log_since_submit)) *
                (1 + fabsf(a->log_since_end - b->log_since_end)) *
                (1 + BUSY_WEIGHT * fabsf(a->log_busy - b->log_busy)));
}

static double size_of_gap(double gap) {
    return isnan(gap) ? 0 : fabs(gap);
}

static double request_gap(struct submission_prior *prior, const struct stored_run *run) {
    const struct traits *job = prior->job, *other = &run->traits;
    double time = size_of_gap(job->log_request[HR_TIME] - other->log_request[HR_TIME]);
    double cpus = size_of_gap(job->log_cpus - other->log_cpus);
    double memory = job->log_request[HR_MEMORY] - other->log_request[HR_MEMORY];
    /* Memory may be asked for in all or for each CPU. */
    bool other_memory =
        size_of_gap(memory) > 0.01 && !(fabs(memory - job->log_cpus + other->log_cpus) < 0.01);
    double gap = other_memory * OTHER_MEMORY_REQUEST + CPUS_GAP_COST * cpus;
    if (time + cpus > 0 || job->keys[HR_ATTR_NAME] != other->keys[HR_ATTR_NAME])
        return gap + TIME_REQUEST_POWER * logf(1 + time);
    prior->repeats += run->status != HR_RUNNING;
    return gap - REPEAT_BONUS + REPEAT_RANK_POWER * logf(1 + prior->repeats);
}

double hr_prior_weigh(struct submission_prior *prior, const struct candidate *candidate) {
    struct stored_run *run = candidate->run;
    if (!prior->context.known)
        prior->context = context_of(prior->bucket, prior->job->submit_sec);
    /* Worked out on first use, since runs may be learnt in any order. */
    if (!run->context.known && run->traits.keys[HR_ATTR_USER] == prior->job->keys[HR_ATTR_USER])
        run->context = context_of(prior->bucket, run->traits.submit_sec);
    double age = 1 + fabs(prior->job->submit_sec - run->seen_sec) / MOMENT_SEC;
    double weight = -RANK_POWER * logf(1 + candidate->rank) - AGE_POWER * logf(age) -
                    request_gap(prior, run) - CONTEXT_POWER * context_gap(&prior->context, &run->context);
    double used = run->log_outcome[HR_TIME] - run->traits.log_request[HR_TIME];
    weight += run->status == HR_RUNNING ? -RUNNING_COST
              : isnan(used)             ? 0
                                        : USED_SHARE_POWER * lesser(used, 1);
    return expf(weight - REPEAT_BONUS -
                (run->traits.keys[HR_ATTR_NAME] == prior->job->keys[HR_ATTR_NAME] ? 0 : OTHER_NAME_COST));
}
