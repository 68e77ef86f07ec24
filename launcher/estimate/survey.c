#include "estimate/survey.h"
#include "estimate/words.h"
#include "os/cleanup.h"
#include "os/clock.h"
#include <errno.h>
#include <headroom/shell.h>
#include <string.h>

enum { WIDE_RUNS = 4000, PREDICTOR_CAPACITY = 50000 };

struct hr_job survey_job(const struct survey *survey, size_t step, double cpus, const char *node) {
    struct hr_job job = survey->steps[step].job;
    job.id = NULL;
    job.has_submit = false;
    job.start_sec = clock_epoch_sec();
    job.cpus = cpus;
    job.node = node;
    job.label = survey->label;
    job.queue = survey->queue;
    job.requested_bytes = survey->submitted.memory_bytes;
    job.requested_sec = survey->submitted.time_sec;
    return job;
}

static int learn(const struct record *record, void *context) {
    struct survey *survey = context;
    int result = workload_add(record, &survey->runs);
    return result < 0 ? result : hr_predictor_learn(survey->predictor, &record->run);
}

/* Returns whether history has runs like the last step. */
static int look_up(struct survey *survey, struct error *error) {
    struct hr_job job = survey_job(survey, survey->step_count - 1, survey->request.cpus, NULL);
    int64_t cursor = 0;
    error_errno(error, -ENOMEM, "cannot make a forecast");
    if (!survey->predictor && !(survey->predictor = hr_predictor_create()))
        return -ENOMEM;
    hr_predictor_set_capacity(survey->predictor, PREDICTOR_CAPACITY);
    size_t first = survey->runs.count;
    int result = history_candidates(survey->history, &job, &cursor, learn, survey, error);
    for (size_t i = first; result >= 0 && i < survey->runs.count; i++)
        if (survey->runs.runs[i]->job.name && strcmp(survey->runs.runs[i]->job.name, job.name) == 0)
            return 1;
    return result < 0 ? result : 0;
}

/* Returns like look_up. */
static int add_step(struct survey *survey, char *const *argv, const struct description_hints *hints,
                    struct error *error) {
    int result = description_create(&survey->steps[survey->step_count++], argv, hints, error);
    return result < 0 ? result : look_up(survey, error);
}

static void drop_step(struct survey *survey) {
    description_destroy(&survey->steps[--survey->step_count]);
}

int survey_command(struct survey *survey, char *const *argv, const struct description_hints *hints,
                   struct error *error) {
    int result = add_step(survey, argv, hints, error);
    return result < 0 ? result : 0;
}

static int add_step_if_known(struct survey *survey, char *const *argv, const struct description_hints *hints,
                             struct error *error) {
    int result = add_step(survey, argv, hints, error);
    if (result == 0)
        drop_step(survey);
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
static int add_line(struct survey *survey, char *line, struct error *error) {
    AUTO_FREE char *copy = strdup(line);
    if (!copy)
        return error_errno(error, -ENOMEM, "cannot read the script");
    char *words[SCRIPT_MAX_WORDS + 1];
    const char *inputs[SCRIPT_MAX_WORDS], *value;
    struct description_hints hints = {.inputs = inputs, .ignore_stdin = true};
    hr_shell_words(&(struct hr_lexer){line, copy}, words, SCRIPT_MAX_WORDS);
    char **argv = prefixed_command(words);
    for (size_t at = 2; argv && argv[at] && strcmp(argv[at], "--") != 0; at++) {
        if ((value = script_option(argv, &at, "name", 0)))
            hints.name = value;
        else if ((value = script_option(argv, &at, "input", 0)) && access(value, F_OK) == 0)
            inputs[hints.input_count++] = value;
    }
    int result = add_step_if_known(survey, argv ? argv : (char *[]){"sh", "-c", line, NULL}, &hints, error);
    /* The name given is in `copy`, and the run that made this step known has it too. */
    for (size_t i = 0; result > 0 && hints.name && i < survey->runs.count; i++)
        if (survey->runs.runs[i]->job.name && strcmp(survey->runs.runs[i]->job.name, hints.name) == 0)
            survey->steps[survey->step_count - 1].job.name = survey->runs.runs[i]->job.name;
    return result;
}

static bool has_step(const struct survey *survey, const char *name) {
    for (size_t i = 0; i < survey->step_count; i++)
        if (strcmp(survey->steps[i].job.name, name) == 0)
            return true;
    return false;
}

/* For commands that a script builds from variables: those that ran inside earlier jobs of its name. */
static int add_labelled(struct survey *survey, const char *user, struct error *error) {
    for (size_t i = survey->runs.count; i > 0 && survey->step_count < SURVEY_MAX_STEPS; i--) {
        const struct hr_job *job = &survey->runs.runs[i - 1]->job;
        if (!job->label || strcmp(job->label, survey->label) != 0 || !job->name ||
            has_step(survey, job->name) || !job->user || strcmp(job->user, user) != 0)
            continue;
        survey->steps[survey->step_count] = (struct description){*job, .command = ""};
        survey->steps[survey->step_count++].job.input_bytes = 0;
        int result = look_up(survey, error);
        if (result < 0)
            return result;
    }
    return 0;
}

static int add_commands(struct survey *survey, const struct script *script, const char *user,
                        struct error *error) {
    int result = 0;
    for (size_t i = 0; result >= 0 && i < script->command_count && survey->step_count < SURVEY_MAX_STEPS; i++)
        result = add_line(survey, script->commands[i], error);
    if (result >= 0 && survey->step_count == 0)
        result = add_labelled(survey, user, error);
    survey->by_commands = survey->step_count > 0;
    return result;
}

int survey_script(struct survey *survey, const struct script *script, const struct description_hints *hints,
                  struct error *error) {
    char *const argv[] = {(char *)script->path, NULL};
    struct description_hints named = *hints;
    named.name = hints->name ? hints->name : script->directives.name;
    int result = add_step(survey, argv, &named, error);
    if (result != 0)
        return result < 0 ? result : 0;
    struct description whole = survey->steps[--survey->step_count];
    if (!hints->name && (result = add_step_if_known(survey, argv, hints, error)) == 0)
        result = add_commands(survey, script, whole.job.user, error);
    if (survey->step_count == 0)
        survey->steps[survey->step_count++] = whole;
    else
        description_destroy(&whole);
    return result < 0 ? result : 0;
}

int survey_widen(struct survey *survey, struct error *error) {
    return history_each(survey->history, &(struct history_filter){.newest = WIDE_RUNS}, learn, survey, error);
}

const struct hr_run *survey_run(const struct survey *survey, const char *id) {
    for (size_t i = survey->runs.count; i > 0; i--)
        if (strcmp(survey->runs.runs[i - 1]->job.id, id) == 0)
            return survey->runs.runs[i - 1];
    return NULL;
}

void survey_clear(struct survey *survey) {
    while (survey->step_count > 0)
        drop_step(survey);
    hr_predictor_destroy(survey->predictor);
    workload_clear(&survey->runs);
}
