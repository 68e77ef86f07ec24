#include "cli/commands.h"
#include "cli/selection.h"
#include "estimate/nextflow_config.h"
#include "job/describe.h"
#include "job/sizing.h"
#include "os/clock.h"
#include "text/json.h"

struct requests_options {
    const char *name;
    struct word_list inputs, parameters;
    struct hr_request owner;
    bool nextflow;
};

#define AT(field) offsetof(struct requests_options, field)

static const struct option_spec options[] = {
    {"name", OPTION_TEXT, AT(name), "NAME", "the task's name; with --nextflow, a pattern for the processes"},
    {"input", OPTION_PATHS, AT(inputs), "PATH", "as given to run; may be repeated"},
    {"param", OPTION_TEXTS, AT(parameters), "NAME=VALUE", "as given to run; may be repeated"},
    {"memory", OPTION_SIZE, AT(owner.memory_bytes), "SIZE", "the memory that the task's owner asks for"},
    {"time", OPTION_DURATION, AT(owner.time_sec), "DURATION", "the time that the task's owner asks for"},
    {"nextflow", OPTION_FLAG, AT(nextflow),
     .help = "write a config for all the Nextflow processes in history"},
    {0},
};

static json_t *amounts_of(const struct hr_tries *tries) {
    json_t *list = json_array();
    for (size_t i = 0; i < tries->count; i++)
        json_array_append_new(list, json_number(tries->amounts[i]));
    return list;
}

static int print_task(struct history *history, const struct requests_options *settings, struct error *error) {
    CLEANUP(description_destroy) struct description task;
    struct description_hints hints = {settings->name, settings->inputs.words, settings->inputs.count,
                                      .parameters = &settings->parameters};
    struct sizing sizing;
    int result = description_of_name(&task, hints, error);
    task.job.start_sec = clock_epoch_sec();
    task.job.requested_bytes = settings->owner.memory_bytes;
    task.job.requested_sec = settings->owner.time_sec;
    if (result < 0 || (result = sizing_of_task(&sizing, history, &task.job, error)) < 0)
        return result;
    result = json_print_line(
        stdout, json_pack("{so so ss ss}", "memory", amounts_of(&sizing.tries[HR_MEMORY]), "walltime",
                          amounts_of(&sizing.tries[HR_TIME]), "memory_reason", sizing.reasons[HR_MEMORY],
                          "walltime_reason", sizing.reasons[HR_TIME]));
    return result < 0 ? error_errno(error, result, "cannot write the requests") : 0;
}

static int requests_main(int argc, char **argv) {
    struct requests_options settings = {0};
    struct error error;
    if (*options_parse(&command_requests, argc, argv, &settings) || !(settings.name || settings.nextflow))
        return options_refuse(&command_requests, "give --name or --nextflow, and no operand");
    if (settings.nextflow && (settings.inputs.count || settings.parameters.count ||
                              settings.owner.memory_bytes || settings.owner.time_sec > 0))
        return options_refuse(&command_requests, "--nextflow goes by history, and takes only --name");
    if (description_check_parameters(&settings.parameters, &error) < 0)
        return options_refuse(&command_requests, "%s", error.text);
    CLEANUP(history_release) struct history *history = NULL;
    int result = history_open_whole(&history, NULL, &error);
    if (result == 0)
        result = settings.nextflow ? nextflow_config_write(stdout, history, settings.name, &error)
                                   : print_task(history, &settings, &error);
    return selection_conclude(history, result, &error);
}

const struct command command_requests = {
    .name = "requests",
    .summary = "Give a workflow's task the memory and time to try in turn, or write them for Nextflow",
    .options = options,
    .main = requests_main,
};
