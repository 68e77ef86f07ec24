#include "job/describe.h"

#include "history/fields.h"
#include "history/masking.h"
#include "os/cleanup.h"
#include "os/clock.h"
#include "os/environment.h"
#include "os/machine.h"
#include "text/hash.h"
#include "text/names.h"
#include <errno.h>
#include <headroom/attributes.h>
#include <inttypes.h>
#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define DESCRIPTION_MAX_PARAMETERS 16

enum {
    MAX_NAME_BYTES = 48,
    MAX_VALUE_BYTES = 200,
    PREDICTOR_CAPACITY = 50000,
    ROOM_FOR_ALLOCATION = HR_ATTRIBUTE_COUNT - HR_ATTR_COMMAND
};

struct given_parameter {
    char name[HR_PARAMETER_NAME_SIZE], value[MAX_VALUE_BYTES + 1];
};

struct description_storage {
    struct hr_identity identity;
    struct hr_attribute extra[HR_MAX_PARAMETERS];
    struct inputs inputs;
    struct given_parameter parameters[DESCRIPTION_MAX_PARAMETERS];
    char user[64], node[64], folder[PATH_MAX];
    struct script_marks marks;
    char given_name[];
};

/* The environment comes first, because the name service may go over the network. The name only labels runs,
 * so a false one gains nothing. */
void description_find_user(char *user, size_t size) {
    const char *name = environment_or("LOGNAME", environment_or("USER", NULL));
    const struct passwd *entry = name ? NULL : getpwuid(getuid());
    if (entry || name)
        snprintf(user, size, "%s", entry ? entry->pw_name : name);
    else
        snprintf(user, size, "%u", getuid());
}

/* The paths of --input replace the inputs that were found, but the numbers from settings files stay. */
static int use_given_inputs(struct inputs *inputs, const struct description_hints *hints,
                            struct error *error) {
    int result = 0;
    *inputs = (struct inputs){.settings = inputs->settings};
    for (size_t i = 0; i < hints->input_count; i++) {
        int added = inputs_add_tree(inputs, hints->inputs[i]);
        if (added == -E2BIG)
            result =
                error_set(error, added, "--input %s: only the first %d files count toward the input size",
                          hints->inputs[i], INPUTS_MAX_ENTRIES);
        else if (added < 0)
            result = error_errno(error, added, "cannot measure --input %s", hints->inputs[i]);
    }
    return result;
}

int description_check_parameters(const struct word_list *given, struct error *error) {
    if (given->count > DESCRIPTION_MAX_PARAMETERS)
        return error_set(error, -E2BIG, "--param: give at most %d", DESCRIPTION_MAX_PARAMETERS);
    for (size_t i = 0; i < given->count; i++) {
        size_t length = strcspn(given->words[i], "=");
        if (length == 0 || !given->words[i][length])
            return error_set(error, -EINVAL, "--param: write \"%s\" as NAME=VALUE, such as n=5000",
                             given->words[i]);
        if (length > MAX_NAME_BYTES || strlen(given->words[i] + length) > MAX_VALUE_BYTES)
            return error_set(error, -E2BIG, "--param: a name has at most %d bytes, and a value %d",
                             MAX_NAME_BYTES, MAX_VALUE_BYTES);
    }
    return 0;
}

static void add_given_parameter(struct hr_job *job, const char *word, struct given_parameter *kept) {
    int length = (int)strcspn(word, "=");
    const char *value = word + length + (word[length] == '=');
    AUTO_FREE char *masked = hr_mask_line(value);
    TEXT_SET(kept->name, "%.*s", length, word);
    if (!masked || name_is_secret(kept->name))
        return;
    TEXT_SET(kept->value, "%s", masked);
    struct hr_attribute parameter = {parameter_key(kept->name)};
    if (!hr_parameter_number(masked, &parameter.number))
        parameter = (struct hr_attribute){parameter.key, kept->value};
    hr_job_set(job, &parameter);
}

void description_update_inputs(const struct description *description, struct hr_job *job) {
    static const char *const names[INPUTS_MAX_APART] = {HR_INPUT_PARAMETER "1", HR_INPUT_PARAMETER "2",
                                                        HR_INPUT_PARAMETER "3", HR_INPUT_PARAMETER "4"};
    const struct inputs *inputs = &description->storage->inputs;
    uint64_t apart_bytes[COUNT_OF(inputs->apart_bytes)];
    size_t count = 0;
    description_set_input_size(job, inputs_bytes(inputs));
    for (size_t i = 0; inputs->count <= COUNT_OF(apart_bytes) && i < inputs->count; i++)
        if (inputs->apart_bytes[i] > 0)
            apart_bytes[count++] = inputs->apart_bytes[i];
    for (size_t i = 0; count > 1 && count <= INPUTS_MAX_APART && i < count; i++)
        hr_job_set(job, &(struct hr_attribute){names[i], NULL, (double)apart_bytes[i]});
    if (inputs->folder_bytes > 0)
        hr_job_set(job, &(struct hr_attribute){HR_FOLDER_PARAMETER, NULL, (double)inputs->folder_bytes});
}

/* Adds the parameters that the command's text does not show. */
static void add_parameters(struct description *description, const struct word_list *given) {
    struct description_storage *storage = description->storage;
    struct hr_job *job = &description->job;
    const struct settings_numbers *settings = &storage->inputs.settings;
    for (size_t i = 0; given && i < given->count && i < DESCRIPTION_MAX_PARAMETERS; i++)
        add_given_parameter(job, given->words[i], &storage->parameters[i]);
    description_update_inputs(description, job);
    for (size_t i = 0; i < settings->count && job->extra_count + ROOM_FOR_ALLOCATION < job->extra_capacity;
         i++)
        hr_job_set(job, &(struct hr_attribute){settings->all[i].name, NULL, settings->all[i].number});
}

static void set_text(struct hr_job *job, const char *key, const char *text) {
    if (*text)
        hr_job_set(job, &(struct hr_attribute){key, text});
}

static void add_script_number(const struct hr_attribute *parameter, void *inputs) {
    settings_add_from_script(parameter, &((struct inputs *)inputs)->settings);
}

/* The numbers in a script count even if it has arguments. */
static int identify(struct description_storage *storage, char *const *argv, const char *script) {
    struct hr_script_visitors visitors = {argv ? NULL : inputs_add_operand, add_script_number,
                                          &storage->inputs};
    AUTO_FREE char *start = script ? strndup(script, SCRIPT_FILE_MAX_BYTES) : NULL;
    storage->inputs = (struct inputs){0};
    int result = script && !start ? -ENOMEM : 0;
    if (start && script_is_for_a_shell(start, NULL))
        result = hr_identify_script(start, &visitors, &storage->identity);
    return argv && result == 0 ? hr_identify(argv, inputs_add_operand, &storage->inputs, &storage->identity)
                               : result;
}

static void add_script(struct hr_job *job, struct description_storage *storage, char *const *argv,
                       const char *script) {
    struct script_marks *marks = &storage->marks;
    *marks = script ? script_marks_of(script, NULL) : script_marks_of_command(argv, storage->identity.name);
    set_text(job, "script_hash", marks->hash);
    set_text(job, "script_shape", marks->shape);
    if (!argv)
        hr_job_set(job, &(struct hr_attribute){SCRIPT_OPTIONS, job->arguments});
}

static const char *without_random_words(char *text) {
    if (text)
        hr_mask_random_words(text);
    return text;
}

int description_create(struct description *description, char *const *argv,
                       const struct description_hints *hints, struct error *error) {
    size_t name_size = hints->name ? strlen(hints->name) + 1 : 0;
    struct description_storage *storage = malloc(sizeof *storage + name_size);
    *description = (struct description){.job.name = hints->name ? hints->name : "unknown"};
    if (!storage || identify(storage, argv, hints->script) < 0) {
        free(storage);
        return error_errno(error, -ENOMEM, "cannot recognise the job");
    }
    if (!hints->ignore_stdin)
        inputs_add_stdin(&storage->inputs);
    int result = hints->input_count ? use_given_inputs(&storage->inputs, hints, error) : 0;
    description_find_user(storage->user, sizeof storage->user);
    node_type_find(storage->node, sizeof storage->node);
    description->storage = storage;
    description->job = (struct hr_job){
        .user = storage->user,
        .name = hints->name ? without_random_words(memcpy(storage->given_name, hints->name, name_size))
                            : storage->identity.name,
        .arguments = storage->identity.arguments,
        .command = storage->identity.command,
        .folder = without_random_words(getcwd(storage->folder, sizeof storage->folder)),
        .node = *storage->node ? storage->node : NULL,
        .extra = storage->extra,
        .extra_capacity = COUNT_OF(storage->extra),
    };
    add_script(&description->job, storage, argv, hints->script);
    add_parameters(description, hints->parameters);
    return result;
}

int description_of_name(struct description *description, struct description_hints hints,
                        struct error *error) {
    hints.ignore_stdin = true;
    int result = description_create(description, (char *[]){"", NULL}, &hints, error);
    description->job.command = description->job.arguments = description->job.node = NULL;
    return result;
}

void description_set_input_size(struct hr_job *job, uint64_t bytes) {
    uint32_t kept = 0;
    for (size_t i = 0; i < job->extra_count; i++)
        if (strncmp(job->extra[i].key, HR_INPUT_PARAMETER, strlen(HR_INPUT_PARAMETER)) != 0 &&
            strcmp(job->extra[i].key, HR_FOLDER_PARAMETER) != 0)
            job->extra[kept++] = job->extra[i];
    job->extra_count = kept;
    job->input_bytes = bytes;
}

static double first_given(double request, double ceiling, double otherwise) {
    return request > 0 ? request : ceiling > 0 ? ceiling : otherwise;
}

static void set_count(struct hr_job *job, const char *key, double count) {
    if (count > 0)
        hr_job_set(job, &(struct hr_attribute){key, NULL, count});
}

void description_set_shape(struct hr_job *job, const struct job_shape *shape) {
    set_count(job, "nodes", shape->nodes);
    set_count(job, "tasks", shape->tasks);
    set_count(job, "cpus_per_task", shape->task_cpus);
    set_count(job, "gpus", shape->gpus);
    set_count(job, "cpus", shape->cpus);
}

struct job_shape description_shape(const struct hr_job *job) {
    return (struct job_shape){hr_job_number(job, HR_ATTR_NODES), hr_job_number(job, HR_ATTR_TASKS),
                              hr_job_number(job, HR_ATTR_CPUS_PER_TASK), job->cpus,
                              hr_job_number(job, HR_ATTR_GPUS)};
}

void description_add_allocation(struct hr_job *job, const struct allocation *allocation) {
    job->label = *allocation->name ? allocation->name : NULL;
    job->queue = *allocation->queue ? allocation->queue : NULL;
    job->cpus = allocation->cpus;
    job->requested_bytes = allocation->memory_bytes;
    struct job_shape shape = allocation->shape;
    if (allocation->in_step)
        shape = (struct job_shape){1, .gpus = allocation->form.gpus};
    shape.cpus = shape.nodes > 1 ? shape.cpus : 0;
    description_set_shape(job, &shape);
    set_text(job, "account", allocation->account);
    set_text(job, "qos", allocation->qos);
    set_text(job, "cluster", allocation->cluster);
    set_text(job, "job_id", allocation_shown_id(allocation));
    if (allocation->system && *allocation->job_id)
        hr_job_set(job, &(struct hr_attribute){"try", NULL, allocation->try});
    if (allocation->in_array)
        hr_job_set(job, &(struct hr_attribute){"array index", NULL, allocation->array_index});
}

void description_add_requests(struct hr_job *job, const struct allocation *allocation,
                              const struct hr_limits *asked) {
    description_add_allocation(job, allocation);
    job->cpus = first_given(asked->request_cpus, asked->ceiling_cpus, job->cpus ? job->cpus : machine_cpus());
    job->requested_bytes = (uint64_t)first_given((double)asked->request_bytes, (double)asked->ceiling_bytes,
                                                 (double)allocation->memory_bytes);
    job->requested_sec = first_given(asked->request_sec, asked->ceiling_sec, 0);
}

void description_destroy(struct description *description) {
    free(description->storage);
    description->storage = NULL;
}

/* A script with arguments is known by them. A script without any is edited from job to job, so it is known by
 * its commands. sbatch names every script that has no file "wrap" or "sbatch", so those names are ignored. */
int description_of_script(struct description *description, struct description_hints hints,
                          char *const *arguments, struct error *error) {
    CLEANUP(argv_release) struct argv argv = {0};
    bool by_commands = !*arguments && script_is_for_a_shell(hints.script, NULL);
    bool is_named = strcmp(hints.name, "wrap") != 0 && strcmp(hints.name, "sbatch") != 0;
    argv_add(&argv, "%s", hints.name);
    argv_add_all(&argv, (const char *const *)arguments);
    if (argv.out_of_memory)
        return error_errno(error, -ENOMEM, "cannot recognise the job");
    hints.name = is_named || !by_commands ? hints.name : NULL;
    hints.ignore_stdin = true;
    return description_create(description, by_commands ? NULL : argv.words, &hints, error);
}

struct error description_submitted_name(const struct submission *submission) {
    struct error name, task;
    const char *comment = submission_option(submission, "comment");
    TEXT_SET(name.text, "%s", task_name(submission->directives.name, comment, task.text, sizeof task.text));
    return name;
}

static void add_directives(struct hr_job *job, const struct directives *directives) {
    struct hr_request request = directives_request(directives);
    job->label = directives->name;
    job->queue = *directives->queue ? directives->queue : NULL;
    job->start_sec = clock_epoch_sec();
    job->cpus = request.cpus;
    description_set_shape(job, &directives->shape);
    job->requested_bytes = request.memory_bytes;
    job->requested_sec = request.time_sec;
    set_text(job, "account", directives->account);
    set_text(job, "qos", directives->qos);
}

int description_of_submission(struct description *description, const struct submission *submission,
                              struct description_hints hints, char *const *arguments, struct error *error) {
    AUTO_FREE char *wrapped = NULL;
    struct error name = description_submitted_name(submission);
    if (submission->is_wrapped && asprintf(&wrapped, "#!/bin/sh\n%s\n", submission->text) < 0)
        return error_errno(error, -ENOMEM, "cannot read the job's command");
    hints.name = hints.name ? hints.name : name.text;
    hints.script = wrapped ? wrapped : submission->text;
    int result = description_of_script(description, hints, arguments, error);
    if (description->storage)
        add_directives(&description->job, &submission->directives);
    return result;
}

/* One run's output may be the next one's input, so its place in the command counts too. */
static struct phrase fingerprint_of(const char *name, const struct named_file *file, size_t distance) {
    struct phrase fingerprint;
    char kind[HR_KIND_SIZE];
    hr_name_kind(name, kind);
    uint64_t hash = (hash_text(kind) * 31 + hash_text(file->path)) * 31 + distance;
    TEXT_SET(fingerprint.text, "%08" PRIx64, hash * UINT64_C(0x9e3779b97f4a7c15) >> 32);
    return fingerprint;
}

/* A job's only input is changed in place if the job also read that much. */
static bool may_be_changed_in_place(const struct inputs *inputs, const struct named_file *file,
                                    uint64_t read_bytes) {
    return file->bytes > 0 &&
           file->bytes == inputs->named_bytes + inputs->other_bytes + inputs->folder_bytes &&
           read_bytes >= file->bytes;
}

void outputs_note(const struct description *description, struct record *record,
                  struct noted_outputs *storage) {
    struct inputs *inputs = description->storage ? &description->storage->inputs : NULL;
    struct hr_job *job = &record->run.job;
    struct named_file *file;
    *storage->fingerprints = '\0';
    for (size_t i = 0; inputs && (file = inputs_followed(inputs, i)); i++) {
        if (!inputs_has_changed(file) || may_be_changed_in_place(inputs, file, record->read_bytes))
            continue;
        inputs_mark_output(inputs, file);
        TEXT_ADD(storage->fingerprints, "%s", fingerprint_of(job->name, file, i).text);
    }
    if (!*storage->fingerprints)
        return;
    job->extra_count = MIN(job->extra_count, RECORD_MAX_ATTRIBUTES);
    for (size_t i = 0; i < job->extra_count; i++)
        storage->attributes[i] = job->extra[i];
    job->extra = storage->attributes;
    job->extra_capacity = RECORD_MAX_ATTRIBUTES;
    description_update_inputs(description, job);
    hr_job_set(job, &(struct hr_attribute){"outputs", storage->fingerprints});
}

struct recall {
    struct inputs *inputs;
    const char *name;
    bool has_found;
};

static int mark_outputs(const struct record *record, void *context) {
    struct recall *recall = context;
    const char *noted = hr_job_text(&record->run.job, HR_ATTR_OUTPUTS);
    struct named_file *file;
    for (size_t i = 0; noted && (file = inputs_followed(recall->inputs, i)); i++) {
        if (file->bytes == 0 || !strstr(noted, fingerprint_of(recall->name, file, i).text))
            continue;
        inputs_mark_output(recall->inputs, file);
        recall->has_found = true;
    }
    return 0;
}

/* The job is looked up without its sizes, since an output could make it seem another job. */
bool outputs_recall(const struct description *description, const struct hr_job *job,
                    struct history *history) {
    struct recall recall = {description->storage ? &description->storage->inputs : NULL, job->name};
    struct hr_job unsized = *job;
    if (!recall.inputs || recall.inputs->named_bytes + recall.inputs->folder_bytes == 0)
        return false;
    unsized.input_bytes = unsized.extra_count = 0;
    unsized.folder = NULL;
    history_candidates(history, &unsized, &(int64_t){HISTORY_BRIEF_CURSOR}, mark_outputs, &recall,
                       &(struct error){""});
    return recall.has_found;
}

static int learn(const struct record *record, void *context) {
    struct earlier_runs *runs = context;
    return runs->learn ? runs->learn(record, runs->context)
                       : hr_predictor_learn(runs->predictor, &record->run);
}

int description_look_up(struct description *description, struct hr_job *job, struct history *history,
                        struct earlier_runs *runs, struct error *error) {
    error_errno(error, -ENOMEM, "the history could not be read");
    if (!runs->predictor) {
        if (!(runs->predictor = hr_predictor_create()))
            return -ENOMEM;
        hr_predictor_set_capacity(runs->predictor, PREDICTOR_CAPACITY);
    }
    if (description && outputs_recall(description, job, history))
        description_update_inputs(description, job);
    int result =
        history_candidates(history, job, runs->cursor ? runs->cursor : &(int64_t){0}, learn, runs, error);
    runs->news = review_news(history_review(history));
    runs->varied = history_review(history)->varied;
    return MIN(result, 0);
}
