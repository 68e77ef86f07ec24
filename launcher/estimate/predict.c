/* `headroom predict`: the forecast for a job on each of the allocations that are to be compared. */
#include "estimate/estimate.h"

#include "os/cleanup.h"
#include "os/machine.h"
#include "policy/policy.h"
#include "scheduler/inquiry.h"
#include "scheduler/scheduler.h"
#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

enum { SCHEDULER_WAIT_SEC = 5 };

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
    if (result >= 0 && settings->types)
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

/* This machine's CPUs say nothing of a job that runs on several. A script may leave its nodes to the
 * scheduler, and its memory for each CPU then depends on how many CPUs share a node. */
static void spread_like_latest(struct lookup *lookup, struct answer *answer) {
    struct job_shape latest = lookup_latest_shape(lookup), *own = &lookup->shape;
    if (latest.nodes < (answer->nodes_were_chosen ? 1 : 2) ||
        (answer->script && (own->nodes > 0 || own->cpus == 0)))
        return;
    if (!answer->script)
        *own = latest;
    own->nodes = fmin(ceil(latest.nodes * own->cpus / latest.cpus), own->tasks > 0 ? own->tasks : INFINITY);
    lookup->request.cpus = answer->form.cpus = ceil(own->cpus / own->nodes);
    answer->form.tasks =
        answer->form.syntax == SYNTAX_SLURM ? ceil(own->tasks / own->nodes) : answer->form.tasks;
    answer->form.cpu_scale = answer->form.syntax == SYNTAX_LSF ? own->nodes : answer->form.cpu_scale;
    if (!answer->script || answer->form.basis != MEMORY_PER_CPU)
        return;
    bool is_scripts = lookup->request.memory_bytes == lookup->submitted.memory_bytes;
    lookup->submitted.memory_bytes =
        (uint64_t)((double)lookup->submitted.memory_bytes * lookup->request.cpus / own->cpus);
    lookup->request.memory_bytes = is_scripts ? lookup->submitted.memory_bytes : lookup->request.memory_bytes;
}

static int compare(struct answer *answer, struct choices *choices, bool as_json) {
    /* A script will run on a node that the scheduler picks, not on this one. */
    if (choices->type_count == 0)
        choices->types[choices->type_count++] = answer->script ? NULL : answer->lookup->steps->job.node;
    size_t cpus = MAX(choices->cpus.count, 1), nodes = MAX(choices->nodes.count, 1);
    answer->count = cpus * nodes * choices->type_count;
    answer->compares_nodes = choices->cpus.count == 0;
    AUTO_FREE struct estimate *estimates = calloc(answer->count, sizeof *estimates);
    for (size_t i = 0; estimates && i < answer->count; i++) {
        estimates[i] = estimate_of(answer->lookup, choices->nodes.all[i / cpus % nodes],
                                   choices->cpus.all[i % cpus], choices->types[i / cpus / nodes]);
        if (estimate_make(&estimates[i], answer->lookup) < 0)
            return -ENOMEM;
        if (answer->script && choices->cpus.count + choices->nodes.count == 0)
            estimate_find_idle(&estimates[i]);
    }
    if (!estimates)
        return -ENOMEM;
    for (size_t i = 0, row = answer->compares_nodes ? nodes : cpus; i < answer->count; i += row)
        estimates_compare(&estimates[i], row);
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

int predict_print(const struct predict_options *settings, struct choices *choices, char **argv,
                  struct error *error) {
    CLEANUP(script_clear) struct script script = {0};
    CLEANUP(policy_file_destroy) struct policy_file config = {0};
    CLEANUP(history_release) struct history *history = NULL;
    int found = script_read(&script, argv, error), result = found;
    if (result < 0 || (result = history_open_whole(&history, NULL, error)) < 0)
        return result;
    use_site_history(history, &config);
    CLEANUP(lookup_clear) struct lookup lookup = {history};
    struct answer answer = {&lookup,
                            found ? &script : NULL,
                            .cpus_were_chosen = settings->cpus || settings->nodes || found,
                            .types_were_chosen = settings->types,
                            .nodes_were_chosen = settings->nodes,
                            .explain = settings->explain,
                            .missing_file = settings->missing_file};
    struct allocation allocation;
    scheduler_detect(&allocation);
    describe_submission(&lookup, answer.script, settings, &allocation);
    answer.form = choose_form(answer.script, settings, &allocation);
    if ((result = look_up_history(&lookup, answer.script, settings, argv, error)) < 0)
        return result;
    spread_like_latest(&lookup, &answer);
    result = compare(&answer, choices, settings->json);
    return result < 0 ? error_errno(error, result, "cannot give the forecast") : 0;
}
