#include "cli/commands.h"
#include "estimate/answer.h"
#include "os/cleanup.h"
#include "os/machine.h"
#include "policy/policy.h"
#include "scheduler/inquiry.h"
#include "scheduler/scheduler.h"
#include <errno.h>
#include <math.h>
#include <string.h>

enum { MAX_LISTED = 32, MAX_CPUS = 1000000, SCHEDULER_WAIT_SEC = 5, SYNTAX_NOT_CHOSEN = SYNTAX_HEADROOM + 1 };

struct predict_options {
    bool json, explain;
    const char *name, *cpus, *nodes;
    struct word_list inputs, parameters;
    uint64_t input_bytes, memory_bytes;
    double time_sec;
    enum request_syntax syntax;
};

#define AT(field) offsetof(struct predict_options, field)

static const struct option_spec options[] = {
    {"cpus", OPTION_TEXT, AT(cpus), "N,...", "the CPU counts to compare"},
    {"node", OPTION_TEXT, AT(nodes), "TYPE,...", "the node types to compare"},
    {"memory", OPTION_SIZE, AT(memory_bytes), "SIZE", "give the chance of staying within this much memory"},
    {"time", OPTION_DURATION, AT(time_sec), "DURATION", "give the chance of finishing within this time"},
    {"name", OPTION_TEXT, AT(name), "NAME", "the job's name, in place of the one worked out"},
    {"input", OPTION_PATHS, AT(inputs), "PATH",
     "a file or folder that the job reads, in place of those worked out"},
    {"param", OPTION_TEXTS, AT(parameters), "NAME=VALUE", "as given to run; may be repeated"},
    {"input-size", OPTION_SIZE, AT(input_bytes), "SIZE", "the size of an input that does not exist yet"},
    {"syntax", OPTION_CHOICE, AT(syntax), "SYSTEM", "whose words to write the request in",
     .choices = request_syntax_names},
    {"explain", OPTION_FLAG, AT(explain), .help = "say what matters, and list the runs behind the forecast"},
    {"json", OPTION_FLAG, AT(json), .help = "print a list with one object for each allocation"},
    {0},
};

/* Every CPU count is tried on every node type. */
struct choices {
    double cpus[MAX_LISTED];
    const char *nodes[MAX_LISTED];
    size_t cpus_count, node_count;
    char node_text[2048];
};

static int by_value(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static bool parse_cpus(struct choices *choices, const char *text) {
    for (char *end; text; text = *end ? end + 1 : NULL) {
        double cpus = strtod(text, &end);
        if (!(cpus >= 0.01 && cpus <= MAX_CPUS) || (*end && *end != ',') || choices->cpus_count == MAX_LISTED)
            return false;
        if (!bsearch(&cpus, choices->cpus, choices->cpus_count, sizeof cpus, by_value))
            choices->cpus[choices->cpus_count++] = cpus;
        qsort(choices->cpus, choices->cpus_count, sizeof cpus, by_value);
    }
    return true;
}

static bool parse_nodes(struct choices *choices, const char *text) {
    if (text &&
        snprintf(choices->node_text, sizeof choices->node_text, "%s", text) >= (int)sizeof choices->node_text)
        return false;
    for (char *rest = text ? choices->node_text : NULL, *node; (node = strsep(&rest, ","));) {
        node += strspn(node, " ");
        if (!*node || choices->node_count == MAX_LISTED)
            return false;
        choices->nodes[choices->node_count++] = node;
    }
    return true;
}

/* The job is taken to be submitted as its script says, or else run here and now. Options overrule both. */
static void describe_submission(struct lookup *lookup, const struct script *script,
                                const struct predict_options *settings, const struct allocation *allocation) {
    const char *label = script ? script->directives.name : allocation->name;
    const char *queue = script ? script->directives.queue : allocation->queue;
    lookup->label = *label ? label : NULL;
    lookup->queue = *queue ? queue : NULL;
    lookup->request.cpus = allocation->cpus > 0 ? allocation->cpus : machine_cpus();
    if (script)
        lookup->request = lookup->submitted = directives_request(&script->directives);
    if (settings->memory_bytes)
        lookup->request.memory_bytes = settings->memory_bytes;
    if (settings->time_sec > 0)
        lookup->request.time_sec = settings->time_sec;
}

static bool is_configured(enum request_syntax syntax) {
    return syntax < SCHEDULER_COUNT && schedulers[syntax]->is_configured &&
           schedulers[syntax]->is_configured();
}

/* With no script and no enclosing job, the request is for `run`, unless this is a scheduler's login node. */
static struct request_form choose_form(const struct script *script, const struct predict_options *settings,
                                       const struct allocation *allocation) {
    struct request_form form = script ? directives_form(&script->directives) : allocation->form;
    struct job_status status = {0};
    while (!script && !allocation->scheduler && form.syntax < SYNTAX_HEADROOM && !is_configured(form.syntax))
        form.syntax++;
    if ((int)settings->syntax != SYNTAX_NOT_CHOSEN && settings->syntax != form.syntax)
        form = (struct request_form){settings->syntax};
    if (!is_configured(form.syntax))
        return form;
    struct inquiry inquiry = {
        {schedulers[form.syntax]}, script ? script->directives.qos : NULL, SCHEDULER_WAIT_SEC};
    TEXT_SET(inquiry.job.queue, "%s", script ? script->directives.queue : allocation->queue);
    inquiry_advance(&inquiry, TOPIC_SITE_LIMIT, &status);
    inquiry_reset(&inquiry);
    form.most_sec = status.most_sec;
    return form;
}

static int look_up_history(struct lookup *lookup, const struct script *script,
                           const struct predict_options *settings, char **argv, struct error *error) {
    struct description_hints hints = {settings->name, settings->inputs.words, settings->inputs.count,
                                      .ignore_stdin = script, &settings->parameters};
    int result =
        script ? lookup_script(lookup, script, &hints, error) : lookup_command(lookup, argv, &hints, error);
    if (result >= 0 && settings->nodes)
        result = lookup_widen(lookup, error);
    if (!script && !*argv[0])
        lookup->steps->job.command = NULL;
    for (size_t i = 0; settings->input_bytes && i < lookup->step_count; i++)
        description_set_input_size(&lookup->steps[i].job, settings->input_bytes);
    struct error note;
    if (result >= 0 && history_has_gaps(lookup->history, &note))
        message_print("%s", note.text);
    if (result >= 0 && script)
        script_print_notes(script);
    return result;
}

static int compare(struct answer *answer, struct choices *choices, bool as_json) {
    if (choices->cpus_count == 0)
        choices->cpus[choices->cpus_count++] = answer->lookup->request.cpus;
    /* A script will run on a node that the scheduler picks, not on this one. */
    if (choices->node_count == 0)
        choices->nodes[choices->node_count++] = answer->script ? NULL : answer->lookup->steps->job.node;
    answer->count = choices->cpus_count * choices->node_count;
    AUTO_FREE struct estimate *estimates = calloc(answer->count, sizeof *estimates);
    for (size_t i = 0; estimates && i < answer->count; i++) {
        estimates[i] = (struct estimate){choices->cpus[i % choices->cpus_count],
                                         choices->nodes[i / choices->cpus_count]};
        if (estimate_make(&estimates[i], answer->lookup) < 0)
            return -ENOMEM;
    }
    if (!estimates)
        return -ENOMEM;
    for (size_t i = 0; i < answer->count; i += choices->cpus_count)
        estimates_compare(&estimates[i], choices->cpus_count);
    answer->estimates = estimates;
    return as_json ? answer_print_json(stdout, answer) : answer_print_text(answer);
}

static void use_site_history(struct history *history, struct policy_file *config) {
    struct error error;
    struct policy policy;
    if (policy_load(config, NULL, &policy, &error) < 0)
        message_print("%s", error.text);
    else
        history_use_site(history, policy_site_history(&policy));
}

static int predict(const struct predict_options *settings, struct choices *choices, char **argv,
                   struct error *error) {
    CLEANUP(script_clear) struct script script = {0};
    CLEANUP(policy_file_destroy) struct policy_file config = {0};
    CLEANUP(history_release) struct history *history = NULL;
    int found = script_read(&script, argv, error), result = found;
    if (result < 0 || (result = history_open_whole(&history, NULL, error)) < 0)
        return result;
    use_site_history(history, &config);
    CLEANUP(lookup_clear) struct lookup lookup = {history};
    struct answer answer = {&lookup, found ? &script : NULL, .cpus_were_chosen = settings->cpus || found,
                            .nodes_were_chosen = settings->nodes, .explain = settings->explain};
    struct allocation allocation;
    scheduler_detect(&allocation);
    describe_submission(&lookup, answer.script, settings, &allocation);
    answer.form = choose_form(answer.script, settings, &allocation);
    if ((result = look_up_history(&lookup, answer.script, settings, argv, error)) < 0)
        return result;
    result = compare(&answer, choices, settings->json);
    return result < 0 ? error_errno(error, result, "cannot give the forecast") : 0;
}

static int predict_main(int argc, char **argv) {
    struct predict_options settings = {.syntax = (enum request_syntax)SYNTAX_NOT_CHOSEN};
    struct choices choices = {0};
    char **operands = options_parse(&command_predict, argc, argv, &settings);
    if (!operands[0] && !settings.name)
        return options_refuse(&command_predict, "give a command, a job script or --name");
    if (!parse_cpus(&choices, settings.cpus))
        return options_refuse(&command_predict, "--cpus takes up to %d counts, such as 1,2,4,8, not \"%s\"",
                              MAX_LISTED, settings.cpus);
    if (!parse_nodes(&choices, settings.nodes))
        return options_refuse(&command_predict,
                              "--node takes up to %d node types with commas between them, not \"%s\"",
                              MAX_LISTED, settings.nodes);
    struct error error;
    if (description_check_parameters(&settings.parameters, &error) < 0)
        return options_refuse(&command_predict, "%s", error.text);
    return command_conclude(
        predict(&settings, &choices, operands[0] ? operands : (char *[]){"", NULL}, &error), &error);
}

const struct command command_predict = {
    .name = "predict",
    .operands = "[--] COMMAND [ARG]... | SCRIPT",
    .summary = "Forecast a job's run time and memory before it runs, and compare allocations",
    .options = options,
    .main = predict_main,
    .takes_command = true,
};
