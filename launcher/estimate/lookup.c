/* What history says of a job that has not run. The job is one command, or a script's commands in turn. */
#include "estimate/estimate.h"
#include "history/masking.h"
#include "job/describe.h"
#include "job/job_options.h"
#include "os/cleanup.h"
#include "os/clock.h"
#include <errno.h>
#include <headroom/identity.h>
#include <headroom/shell.h>
#include <string.h>

enum { WIDE_RUNS = 4000 };

struct hr_job lookup_job(const struct lookup *lookup, size_t step, double cpus, const char *node) {
    struct hr_job job = lookup->steps[step].job;
    job.id = NULL;
    job.has_submit = false;
    job.start_sec = clock_epoch_sec();
    description_set_shape(&job, &lookup->shape);
    job.cpus = lookup->shape.cpus > 0 && lookup->request.cpus > 0
                   ? lookup->shape.cpus * cpus / lookup->request.cpus
                   : cpus;
    job.node = node;
    job.label = lookup->label;
    job.queue = lookup->queue;
    job.requested_bytes = lookup->submitted.memory_bytes;
    job.requested_sec = lookup->submitted.time_sec;
    return job;
}

static int learn(const struct record *record, void *context) {
    struct lookup *lookup = context;
    int result = workload_add(record, &lookup->runs);
    return result < 0 ? result : hr_predictor_learn(lookup->earlier.predictor, &record->run);
}

static bool is_same_kind(const char *name, const char *other) {
    char kinds[2][HR_KIND_SIZE];
    hr_name_kind(name, kinds[0]);
    hr_name_kind(other, kinds[1]);
    return strcmp(kinds[0], kinds[1]) == 0;
}

/* Learns the runs that bear on the last step. */
static int look_up(struct lookup *lookup, struct error *error) {
    struct description *step = &lookup->steps[lookup->step_count - 1];
    if (outputs_recall(step, &step->job, lookup->history))
        description_update_inputs(step, &step->job);
    struct hr_job job = lookup_job(lookup, lookup->step_count - 1, lookup->request.cpus, NULL);
    lookup->earlier.learn = learn;
    lookup->earlier.context = lookup;
    int result = description_look_up(NULL, &job, lookup->history, &lookup->earlier, error);
    lookup->news = lookup->news ? lookup->news : lookup->earlier.news;
    return result;
}

/* Returns whether history has runs like the last step. */
static int is_known(const struct lookup *lookup) {
    struct hr_job job = lookup_job(lookup, lookup->step_count - 1, lookup->request.cpus, NULL);
    struct hr_forecast forecast;
    struct hr_tracker *tracker = hr_tracker_create(lookup->earlier.predictor, &job, &(struct hr_limits){0});
    if (!tracker)
        return -ENOMEM;
    hr_tracker_forecast(tracker, &forecast);
    hr_tracker_destroy(tracker);
    return forecast.similar_runs > 0;
}

int lookup_command(struct lookup *lookup, char *const *argv, const struct description_hints *hints,
                   struct error *error) {
    int result = description_create(&lookup->steps[lookup->step_count++], argv, hints, error);
    return result < 0 ? result : look_up(lookup, error);
}

static void drop_step(struct lookup *lookup) {
    description_destroy(&lookup->steps[--lookup->step_count]);
}

static int add_step_if_known(struct lookup *lookup, char *const *argv, const struct description_hints *hints,
                             struct error *error) {
    int result = lookup_command(lookup, argv, hints, error);
    if (result == 0 && (result = is_known(lookup)) == 0)
        drop_step(lookup);
    return result;
}

/* The words from "headroom run" on, if the line has them. */
static char **prefixed_command(char **words) {
    for (; words[0] && words[1]; words++)
        if (strcmp(basename(words[0]), "headroom") == 0 && strcmp(words[1], "run") == 0)
            return words;
    return NULL;
}

/* A prefix covers only the first command of a pipeline, and may give its name and inputs. */
static int add_line(struct lookup *lookup, char *line, struct error *error) {
    AUTO_FREE char *copy = strdup(line);
    if (!copy)
        return error_errno(error, -ENOMEM, "cannot read the script");
    char *words[SCRIPT_MAX_WORDS + 1];
    struct job_options options = {0};
    struct error ignored; /* a value that the shell would fill in may be none that `run` takes */
    hr_shell_words(&(struct hr_lexer){line, copy}, words, SCRIPT_MAX_WORDS);
    char **argv = prefixed_command(words), **operands;
    if (argv)
        options_read(run_option_table, true, argv + 1, &options, &operands, &ignored);
    struct description_hints hints = {options.config.hints.name, options.inputs.words, .ignore_stdin = true,
                                      &options.parameters};
    for (size_t i = 0; i < options.inputs.count; i++)
        if (access(options.inputs.words[i], F_OK) == 0)
            options.inputs.words[hints.input_count++] = options.inputs.words[i];
    return add_step_if_known(lookup, argv ? argv : (char *[]){"sh", "-c", line, NULL}, &hints, error);
}

static bool has_step(const struct lookup *lookup, const char *name) {
    for (size_t i = 0; i < lookup->step_count; i++)
        if (strcmp(lookup->steps[i].job.name, name) == 0)
            return true;
    return false;
}

/* For commands that a script builds from variables: those that ran inside earlier jobs of its name. */
static int add_labelled(struct lookup *lookup, const char *user, struct error *error) {
    for (size_t i = lookup->runs.count; i > 0 && lookup->step_count < LOOKUP_MAX_STEPS; i--) {
        const struct hr_job *job = &lookup->runs.runs[i - 1]->job;
        if (!job->label || !is_same_kind(job->label, lookup->label) || !job->name ||
            has_step(lookup, job->name) || !job->user || strcmp(job->user, user) != 0)
            continue;
        lookup->steps[lookup->step_count] = (struct description){*job};
        description_set_input_size(&lookup->steps[lookup->step_count++].job, 0);
        int result = look_up(lookup, error);
        if (result < 0)
            return result;
    }
    return 0;
}

static int add_commands(struct lookup *lookup, const struct script *script, const char *user,
                        struct error *error) {
    int result = 0;
    for (size_t i = 0; result >= 0 && i < script->command_count && lookup->step_count < LOOKUP_MAX_STEPS; i++)
        result = add_line(lookup, script->commands[i], error);
    if (result >= 0 && lookup->step_count == 0)
        result = add_labelled(lookup, user, error);
    lookup->by_commands = lookup->step_count > 0;
    return result;
}

/* The job as `submit` would describe it. A folder that is not on this machine only leaves its files unseen.
 */
static int add_submission(struct lookup *lookup, const struct script *script,
                          const struct description_hints *hints, struct error *error) {
    struct description *step = &lookup->steps[lookup->step_count++];
    const char *folder = submission_option(&script->submission, "chdir");
    bool is_elsewhere = folder && chdir(folder) < 0;
    int result = description_of_submission(
        step, &script->submission, script_options_apply(&script->options, *hints), script->arguments, error);
    if (result < 0)
        return result;
    step->job.folder = is_elsewhere ? folder : step->job.folder;
    return look_up(lookup, error);
}

/* The script and its arguments, as a command of `headroom run`. */
static int add_script_as_command(struct lookup *lookup, const struct script *script,
                                 const struct description_hints *hints, struct error *error) {
    CLEANUP(argv_release) struct argv argv = {0};
    argv_add(&argv, "%s", script->path);
    argv_add_all(&argv, (const char *const *)script->arguments);
    return argv.out_of_memory ? error_errno(error, -ENOMEM, "cannot read the script")
                              : add_step_if_known(lookup, argv.words, hints, error);
}

int lookup_script(struct lookup *lookup, const struct script *script, const struct description_hints *hints,
                  struct error *error) {
    lookup->shape = script->directives.shape;
    int result = add_submission(lookup, script, hints, error);
    if (result < 0 || lookup->news || (result = is_known(lookup)) != 0)
        return result < 0 ? result : 0;
    struct description whole = lookup->steps[--lookup->step_count];
    if (!hints->name && (result = add_script_as_command(lookup, script, hints, error)) == 0)
        result = add_commands(lookup, script, whole.job.user, error);
    if (lookup->step_count == 0)
        lookup->steps[lookup->step_count++] = whole;
    else
        description_destroy(&whole);
    return result < 0 ? result : 0;
}

struct job_shape lookup_latest_shape(const struct lookup *lookup) {
    const struct hr_job *latest = NULL;
    for (size_t i = 0; i < lookup->runs.count; i++) {
        const struct hr_job *job = &lookup->runs.runs[i]->job;
        if (job->cpus > 0 && (!latest || job->start_sec > latest->start_sec) &&
            is_same_kind(job->name, lookup->steps->job.name))
            latest = job;
    }
    return latest ? description_shape(latest) : (struct job_shape){0};
}

static int learn_restored(const struct record *record, void *context) {
    struct lookup *lookup = context;
    bool is_of_kind = is_same_kind(record->run.job.name, lookup->steps->job.name);
    return is_of_kind ? 0 : unvaried_visit(record, &lookup->steps->job, learn, lookup);
}

int lookup_widen(struct lookup *lookup, struct error *error) {
    return history_each(lookup->history, &(struct history_filter){.newest = WIDE_RUNS}, learn_restored,
                        lookup, error);
}

const struct hr_run *lookup_run(const struct lookup *lookup, const char *id) {
    for (size_t i = lookup->runs.count; i > 0; i--)
        if (strcmp(lookup->runs.runs[i - 1]->job.id, id) == 0)
            return lookup->runs.runs[i - 1];
    return NULL;
}

void lookup_clear(struct lookup *lookup) {
    while (lookup->step_count > 0)
        drop_step(lookup);
    hr_predictor_destroy(lookup->earlier.predictor);
    workload_clear(&lookup->runs);
}
