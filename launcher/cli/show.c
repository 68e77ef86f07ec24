#include "cli/commands.h"
#include "cli/selection.h"
#include "estimate/answer.h"
#include "history/trace.h"
#include "os/cleanup.h"
#include "policy/policy.h"
#include "report/chart.h"
#include "scheduler/notation.h"
#include "show/story.h"
#include "slurm/submit/accounting.h"
#include <errno.h>
#include <math.h>
#include <string.h>

/* How long the advice waits for the user's other jobs to be read from sacct. The reading goes on after that.
 */
#define ACCOUNTING_WAIT_MSEC 10000

struct show_options {
    bool json;
    const char *site;
};

static const struct option_spec options[] = {
    {"json", OPTION_FLAG, offsetof(struct show_options, json), NULL,
     "write the run, or a job's latest, in the trace format"},
    {"site", OPTION_PATH, offsetof(struct show_options, site), "FOLDER",
     "read a site's history in place of your own"},
    {0},
};

static int learn(const struct record *record, void *context) {
    struct lookup *lookup = context;
    int result = workload_add(record, &lookup->runs);
    return result < 0 ? result : hr_predictor_learn(lookup->earlier.predictor, &record->run);
}

/* The lookup is the one that `predict` and `submit` make. The job's own attempts count even if they could not
 * be stored, or are someone else's. */
static int look_up(struct lookup *lookup, const struct story *story, const char *site, struct error *error) {
    CLEANUP(policy_file_destroy) struct policy_file config = {0};
    CLEANUP(history_release) struct history *history = NULL;
    struct hr_job job = lookup_job(lookup, 0, lookup->request.cpus, NULL);
    struct policy policy;
    int result = (lookup->earlier.predictor = hr_predictor_create()) ? 0 : -ENOMEM;
    if (result == 0 && history_open_whole(&history, NULL, error) == 0) {
        history_use_site(history, site || policy_load(&config, NULL, &policy, error) < 0
                                      ? site
                                      : policy_site_history(&policy));
        history_candidates(history, &job, &(int64_t){0}, learn, lookup, error);
    }
    for (const struct job_attempt *at = story->attempts; result >= 0 && at < story->attempts + story->count;
         at++)
        if (at->sources > FROM_SACCT_ROW &&
            (!story->is_in_history || (site && !lookup_run(lookup, at->record.run.job.id))))
            result = learn(&at->record, lookup);
    return result;
}

/* The same job, to be submitted again as its user first asked. `extra` has room for all its attributes. */
static void describe_again(struct lookup *lookup, const struct job_attempt *attempt,
                           struct hr_attribute *extra) {
    const struct hr_job *past = &attempt->record.run.job;
    struct hr_job *job = &lookup->steps[lookup->step_count++].job;
    *job = *past;
    job->extra = extra;
    job->extra_count = 0;
    job->extra_capacity = RECORD_MAX_ATTRIBUTES;
    for (size_t i = 0; i < past->extra_count; i++)
        if (!notation_is_listed("job_id try owner_*", past->extra[i].key))
            hr_job_set(job, &past->extra[i]);
    lookup->label = past->label;
    lookup->queue = past->queue;
    lookup->shape = description_shape(past);
    lookup->submitted = attempt->asked;
    lookup->submitted.cpus = ceil(attempt->asked.cpus / run_node_count(&attempt->record.run));
    lookup->request = lookup->submitted;
}

/* A forecast covers most runs of a kind, and the advice must also cover each task of this very job. Returns
 * whether that raised it. */
static bool cover_own_tasks(struct estimate *estimate, const struct lookup *lookup, const struct story *story,
                            enum hr_resource resource) {
    const struct hr_run *worst = NULL;
    double advised = hr_request_get(&estimate->recommended, resource), most = 0;
    for (const struct job_attempt *at = story->attempts; at < story->attempts + story->count; at++) {
        const struct hr_run *run = &at->record.run;
        double limit = hr_request_get(at->is_booked ? &at->asked : &at->reserved, resource);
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
static enum request_syntax syntax_of(const struct job_attempt *attempt) {
    for (enum request_syntax i = 0; i < SCHEDULER_COUNT && !(attempt->sources & FROM_SACCT_ROW); i++)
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

static int print_advice(const struct story *story, const struct job_attempt *latest, const char *site,
                        struct labelled_line *line) {
    struct hr_attribute extra[RECORD_MAX_ATTRIBUTES];
    CLEANUP(lookup_clear) struct lookup lookup = {0};
    describe_again(&lookup, latest, extra);
    struct estimate estimate = estimate_of(&lookup, 0, 0, NULL);
    if (look_up(&lookup, story, site, &(struct error){""}) < 0 || estimate_make(&estimate, &lookup) < 0)
        return -ENOMEM;
    size_t runs = estimate.forecast.completed_runs;
    estimate_find_idle(&estimate);
    if (runs == 0) /* A run that was cut short shows only that the limit it met was too low. */
        estimate.recommended = (struct hr_request){0};
    line_add_if(line, runs > 0, "going by %zu similar run%s%s", estimate.forecast.similar_runs,
                plural_ending((double)estimate.forecast.similar_runs),
                assessment_sources(&estimate.forecast).text);
    for (enum hr_resource i = 0; i < HR_SIZED_RESOURCES; i++)
        line_add_if(line, cover_own_tasks(&estimate, &lookup, story, i),
                    runs > 0 ? "with enough %s for this job too" : "with more %s than this job had",
                    hr_resource_describe(i)->noun);
    bool has_advice = *line->text;
    line_add_text(line, "%s",
                  has_advice ? "ask for:" : "no advice yet, since no run like this one has completed");
    line_print(line, "Next time");
    if (has_advice)
        print_request(&lookup, &estimate, syntax_of(latest));
    return 0;
}

static int advise(const struct story *story, const char *site, const struct terminal *terminal) {
    struct labelled_line line = {terminal};
    const struct job_attempt *latest = story_latest(story, FROM_SACCT_STEPS);
    if (!latest)
        return 0;
    if (latest->commands > 1)
        line_add_if(&line, true,
                    "the job ran %zu commands under 'headroom run', which 'headroom predict SCRIPT' adds up",
                    latest->commands);
    else if (story->task_count > 1 && strchr(latest->task, '+'))
        line_add_text(&line, "each part of this job has its own request: try 'headroom show %s'",
                      latest->task);
    else
        return print_advice(story, latest, site, &line);
    line_print(&line, "Next time");
    return 0;
}

static int print_run(const struct record *record, void *context) {
    const struct show_options *settings = context;
    struct terminal terminal = terminal_detect();
    if (settings->json)
        return trace_write(stdout, record);
    details_print(record, &terminal);
    return 0;
}

static int show_run(struct history *history, const char *id, const struct show_options *settings,
                    struct error *error) {
    return history_each(history, &(struct history_filter){.id = id, .with_events = true}, print_run,
                        (void *)settings, error);
}

/* Takes "123_4" from "123_4.batch", and "70" from PBS's "70.head". It is empty if the word is no job's id. */
static struct phrase job_id_in(const char *word) {
    struct phrase job = {""};
    size_t length = strspn(word, "0123456789") ? strspn(word, "0123456789_+[]") : 0;
    if (length < 64 && (!word[length] || word[length] == '.'))
        TEXT_ADD(job.text, "%.*s", (int)length, word);
    return job;
}

static int explain_unknown(const char *job, int result, const struct error *sacct, struct error *error) {
    const char *reason =
        result == 0 ? "Slurm's accounting has no such job. 'sacct' lists your jobs of today, and 'headroom "
                      "history' your runs"
        : result == -ENOENT
            ? "there is no sacct here to ask. For a Slurm job, try a login node of its cluster"
        : strstr(sacct->text, "disabled")
            ? "this cluster keeps no accounting. To have a job measured, send it with 'headroom submit'"
            : sacct->text;
    return error_set(error, -ENOENT, "no run has the id \"%s\" in the history, and %s", job, reason);
}

static int show_story(struct history *history, const struct story *story, const char *job,
                      const struct show_options *settings, struct error *error) {
    struct terminal terminal = terminal_detect();
    const struct job_attempt *latest = story_latest(story, FROM_SACCT_STEPS);
    if (settings->json && !latest)
        return error_set(error, -ENOENT, "job %s has no run to write yet", job);
    if (settings->json)
        return latest->sources & FROM_HISTORY ? show_run(history, latest->record.run.job.id, settings, error)
                                              : trace_write(stdout, &latest->record);
    story_print(story, job, &terminal);
    fflush(stdout);
    if (advise(story, settings->site, &terminal) < 0)
        return error_errno(error, -ENOMEM, "cannot make a forecast");
    if (!latest || !latest->is_watched || story->task_count > 1)
        return 0;
    putchar('\n');
    return show_run(history, latest->record.run.job.id, settings, error);
}

/* For a job of the caller's, this also adds their other jobs to their history, as `submit` does. That is done
 * by a forked process, so it must come before this one has opened the history's database. */
static int ask_sacct(struct story *story, const char *job, const struct show_options *settings,
                     struct error *error) {
    char user[64];
    int result = story_ask_sacct(story, job, error);
    const struct job_attempt *latest = story_latest(story, FROM_SACCT_STEPS);
    description_find_user(user, sizeof user);
    if (latest && !settings->site && !settings->json && text_is(latest->record.run.job.user, user))
        accounting_refresh(true, ACCOUNTING_WAIT_MSEC);
    return result;
}

/* A run's whole id comes first, then a scheduler's id for a job, and then the start of a run's id. */
static int show(struct history **opened, const char *word, const struct show_options *settings,
                struct error *error) {
    CLEANUP(story_release) struct story story = {0};
    AUTO_FREE char *id = NULL;
    struct phrase job = job_id_in(word);
    struct history_filter filter = {.job_id = *job.text               ? job.text
                                              : text_is(word, "last") ? NULL
                                                                      : word,
                                    .with_events = true};
    struct error sacct;
    int asked = *job.text ? ask_sacct(&story, job.text, settings, &sacct) : 0;
    int result = settings->site ? history_open_site_part(opened, settings->site, &filter, NULL, NULL, error)
                                : history_open_whole(opened, NULL, error);
    if (result == 0 && *job.text)
        result = history_each(*opened, &filter, story_add_run, &story, error);
    if (result < 0 && (story.count == 0 || settings->site))
        return result;
    if (result < 0)
        message_print("%s", error->text);
    else if ((result = history_resolve(*opened, word, &id, error)) == 0 &&
             (story.count == 0 || strcmp(id, word) == 0))
        return show_run(*opened, id, settings, error);
    if (story.count == 0)
        return *job.text ? explain_unknown(job.text, asked, &sacct, error) : result;
    story_finish(&story);
    if (story.attempts->sources & FROM_SACCT_ROW && strchr(word, '.'))
        message_print(
            "%s is a step, and it is the job that asks for memory and time, so this is all of job %s", word,
            job.text);
    return show_story(*opened, &story, job.text, settings, error);
}

static int show_main(int argc, char **argv) {
    struct show_options settings = {0};
    char **words = options_parse(&command_show, argc, argv, &settings);
    if (!words[0] || words[1])
        return options_refuse(&command_show, "give a job's id, a run's id or the start of one, or \"last\"");
    CLEANUP(history_release) struct history *history = NULL;
    struct error error;
    int result = show(&history, words[0], &settings, &error);
    return selection_conclude(history, result, &error);
}

const struct command command_show = {
    .name = "show",
    .operands = "JOB|RUN|last",
    .summary = "Tell what a job asked for and used, and what to ask for next time",
    .options = options,
    .main = show_main,
};
