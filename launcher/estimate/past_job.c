#include "estimate/past_job.h"

#include "estimate/estimate.h"
#include "os/cleanup.h"
#include "policy/policy.h"
#include "report/outcome.h"
#include "scheduler/notation.h"
#include <errno.h>
#include <math.h>
#include <string.h>

/* A history that cannot be read leaves the job's own runs to go by. */
static int look_up(struct lookup *lookup, const struct past_job *past) {
    CLEANUP(policy_file_destroy) struct policy_file config = {0};
    CLEANUP(history_release) struct history *history = NULL;
    struct hr_job job = lookup_job(lookup, 0, lookup->request.cpus, NULL);
    struct error ignored;
    struct policy policy;
    bool has_policy = !past->site && policy_load(&config, NULL, &policy, &ignored) == 0;
    if (history_open_whole(&history, NULL, &ignored) == 0) {
        history_use_site(history, has_policy ? policy_site_history(&policy) : past->site);
        description_look_up(NULL, &job, history, &lookup->earlier, &ignored);
    }
    int result =
        lookup->earlier.predictor || (lookup->earlier.predictor = hr_predictor_create()) ? 0 : -ENOMEM;
    for (size_t i = 0; i < past->run_count && !past->is_stored && result >= 0; i++)
        result = hr_predictor_learn(lookup->earlier.predictor, past->runs[i]);
    return result;
}

/* The same job, to be submitted again as its user first asked. All tasks of an array share the advice, so it
 * has no task's index. `extra` has room for all its attributes. */
static void describe_again(struct lookup *lookup, const struct past_job *past, struct hr_attribute *extra) {
    const struct hr_job *old = &past->latest->job;
    struct hr_job *job = &lookup->steps[lookup->step_count++].job;
    *job = *old;
    job->extra = extra;
    job->extra_count = 0;
    job->extra_capacity = RECORD_MAX_ATTRIBUTES;
    for (size_t i = 0; i < old->extra_count; i++)
        if (!notation_is_listed("job_id try owner_* array?index", old->extra[i].key))
            hr_job_set(job, &old->extra[i]);
    lookup->label = old->label;
    lookup->queue = old->queue;
    lookup->shape = description_shape(old);
    lookup->submitted = past->asked;
    lookup->submitted.cpus = ceil(past->asked.cpus / run_node_count(past->latest));
    lookup->request = lookup->submitted;
}

/* A forecast covers most runs of a kind, and the advice must also cover each task of this very job. Returns
 * whether that raised it. */
static bool cover_own_tasks(struct estimate *estimate, const struct lookup *lookup,
                            const struct past_job *past, enum hr_resource resource) {
    const struct hr_run *worst = NULL;
    double advised = hr_request_get(&estimate->recommended, resource), most = 0;
    for (size_t i = 0; i < past->run_count; i++) {
        const struct hr_run *run = past->runs[i];
        double limit = resource == HR_MEMORY ? (double)run->job.requested_bytes : run->job.requested_sec;
        double need = fmax(hr_run_use(run, resource), run->status == ceiling_status(resource) ? limit : 0);
        worst = need > most ? run : worst;
        most = fmax(most, need);
    }
    if (!worst) /* With nothing measured, the forecast would only echo the request. */
        hr_request_set(&estimate->recommended, resource, 0);
    if (!worst || most < advised || (advised == 0 && worst->status != ceiling_status(resource)))
        return false;
    struct hr_job job = lookup_job(lookup, 0, lookup->request.cpus, NULL);
    struct hr_run ended = *worst;
    struct hr_tracker *tracker = hr_tracker_create(lookup->earlier.predictor, &job, &(struct hr_limits){0});
    ended.peak_bytes = resource == HR_MEMORY ? (uint64_t)most : ended.peak_bytes;
    ended.runtime_sec = resource == HR_TIME ? most : ended.runtime_sec;
    struct hr_request enough = tracker ? hr_tracker_recommend(tracker, &ended) : (struct hr_request){0};
    hr_tracker_destroy(tracker);
    hr_request_set(&estimate->recommended, resource, hr_request_get(&enough, resource));
    return true;
}

/* A record does not name its scheduler, so a job is taken to be of the one that this machine submits to. */
static enum request_syntax syntax_of(const struct past_job *past) {
    for (enum request_syntax i = 0; i < SCHEDULER_COUNT && !past->is_slurms; i++)
        if (schedulers[i]->is_configured && schedulers[i]->is_configured())
            return i;
    return SYNTAX_SLURM;
}

static void print_request(const struct lookup *lookup, struct estimate *estimate,
                          enum request_syntax syntax) {
    struct request_form form = {syntax, .cpus = lookup->request.cpus,
                                .tasks = ceil(lookup->shape.tasks / fmax(lookup->shape.nodes, 1))};
    if (estimate->idle_cpus == 0) /* The script's own line for CPUs can stay, however it words them. */
        estimate->recommended.cpus = 0;
    struct request_text request = answer_request(&(struct answer){lookup, .form = form}, estimate);
    for (char *rest = request.text, *option; (option = strsep(&rest, syntax == SYNTAX_SLURM ? " " : ""));)
        printf("%s%s\n", syntax == SYNTAX_SLURM ? "#SBATCH " : "", option);
}

int past_job_advise(const struct past_job *past, struct labelled_line *line) {
    struct hr_attribute extra[RECORD_MAX_ATTRIBUTES];
    CLEANUP(lookup_clear) struct lookup lookup = {0};
    describe_again(&lookup, past, extra);
    struct estimate estimate = estimate_of(&lookup, 0, 0, NULL);
    if (look_up(&lookup, past) < 0 || estimate_make(&estimate, &lookup) < 0)
        return -ENOMEM;
    size_t runs = estimate.forecast.completed_runs;
    estimate_find_idle(&estimate);
    if (runs == 0) /* A run that was cut short shows only that the limit it met was too low. */
        estimate.recommended = (struct hr_request){0};
    line_add_if(line, runs > 0, "going by %zu similar run%s%s", estimate.forecast.similar_runs,
                plural_ending((double)estimate.forecast.similar_runs),
                assessment_sources(&estimate.forecast).text);
    for (enum hr_resource i = 0; i < HR_SIZED_RESOURCES; i++)
        line_add_if(line, cover_own_tasks(&estimate, &lookup, past, i),
                    runs > 0 ? "with enough %s for this job too" : "with more %s than this job had",
                    hr_resource_describe(i)->noun);
    bool has_advice = *line->text;
    line_add_text(line, "%s",
                  has_advice ? "ask for:" : "no advice yet, since no run like this one has completed");
    line_print(line, "Next time");
    if (has_advice)
        print_request(&lookup, &estimate, syntax_of(past));
    return 0;
}
