/* A run as the predictor keeps it: its identity and parameters as hashes, its quantities as logarithms, and
 * its curve. */
#include "forecast/store.h"

#include "model/hash_table.h"
#include "model/tuning.h"
#include "recognise/command.h"
#include "recognise/words.h"
#include <headroom/identity.h>
#include <headroom/requests.h>
#include <stdlib.h>
#include <string.h>

#define SEPARATORS " -_.:/"

static bool may_come_from_command(const struct hr_job *job) {
    return hr_name_is_like_program(job->name) &&
           (!job->command || memmem(job->command, strlen(job->command), job->name, strcspn(job->name, " ;")));
}

static struct name_keys name_keys_of(const struct hr_job *job) {
    char kind[HR_KIND_SIZE];
    if (!job->name || !*job->name)
        return (struct name_keys){.worth = NAME_GENERIC};
    hr_name_kind(job->name, kind);
    size_t first = strcspn(kind, SEPARATORS), last = (size_t)(hr_extension(kind) - kind);
    bool has_words = first < last;
    while (has_words && !strchr(SEPARATORS, kind[last - 1]))
        last--;
    struct name_keys keys = {hr_key_of(kind, SIZE_MAX), hr_key_of(kind, first), .worth = hr_kind_worth(kind),
                             .is_watched = job->arguments,
                             .is_program = job->arguments && may_come_from_command(job)};
    if (has_words) {
        keys.without_word[0] = hr_key_of(kind + first, SIZE_MAX);
        keys.without_word[1] = hr_key_of(kind, last);
    }
    return keys;
}

#define MOST_THREADS 4096

struct parameter_builder {
    struct job_parameters parameters;
    struct parameter *storage;
    bool has_input_size;
};

uint32_t hr_parameter_key(const char *name) {
    return (uint32_t)(hr_key_of(name, SIZE_MAX) >> 16) | 1;
}

static void note_threads(struct job_parameters *parameters, const struct hr_attribute *given) {
    enum thread_option option = given->text ? NOT_THREADS : hr_thread_option(given->key);
    if (option == NOT_THREADS || given->number < 1 || given->number > MOST_THREADS ||
        given->number != floor(given->number) || (option == MAYBE_THREADS && parameters->threads_sure))
        return;
    parameters->threads = fmaxf(parameters->threads, (float)given->number);
    parameters->threads_sure |= option == THREADS;
}

/* Where a file's size is known, its name adds nothing. A seed is there to change nothing. */
static void add_parameter(const struct hr_attribute *given, void *context) {
    struct parameter_builder *builder = context;
    struct job_parameters *parameters = &builder->parameters;
    const char *text = given->text;
    if (text && builder->has_input_size &&
        (hr_looks_like_file(text) || (strstr(given->key, "argument ") && strpbrk(text, HR_DIGITS))))
        text = "";
    if (parameters->count == HR_MAX_PARAMETERS || strcasestr(given->key, "seed") ||
        !isfinite((float)given->number))
        return;
    struct parameter added = {hr_parameter_key(given->key), text ? hr_parameter_key(text) : 0,
                              (float)given->number, !text && hr_starts_with(given->key, HR_INPUT_PARAMETER)};
    builder->storage[parameters->count++] = added;
    /* Sums, so that the order does not matter. */
    parameters->categories += text ? hr_key_join(added.key, added.category) : 0;
    parameters->values += added.is_input || strcmp(given->key, "array index") == 0
                              ? 0
                              : hr_key_join_number(hr_key_join(added.key, added.category), added.number);
    note_threads(parameters, given);
}

/* The result points into `storage`. */
static struct job_parameters parameters_of(const struct hr_job *job,
                                           struct parameter storage[HR_MAX_PARAMETERS]) {
    struct parameter_builder builder = {{storage}, storage, job->input_bytes > 0};
    if (job->command || job->extra_count > 0)
        hr_job_parameters(job, add_parameter, &builder);
    return builder.parameters;
}

const struct parameter *hr_parameter_find(const struct job_parameters *parameters, uint32_t key) {
    for (const struct parameter *at = parameters->all; at < parameters->all + parameters->count; at++)
        if (at->key == key)
            return at;
    return NULL;
}

/* Logs round run times down to whole seconds, so 0 means brief rather than unknown. */
static const double BRIEFEST_SEC = 1e-3;

static double log_or_unknown(double value) {
    return value > 0 && isfinite(value) ? log(value) : NAN;
}

static uint64_t key_of_attribute(const struct hr_job *job, enum hr_attribute_index index) {
    const struct hr_attribute_row *row = hr_attribute_describe(index);
    struct hr_attribute attribute;
    bool is_compared = row->mismatch_factor != 1 || index == HR_ATTR_NAME || index == HR_ATTR_NODE;
    if (!is_compared || !hr_job_get(job, row->key, &attribute))
        return 0;
    return attribute.text ? hr_key_of(attribute.text, SIZE_MAX) : hr_key_join_number(0, attribute.number);
}

struct hr_request hr_job_owner_request(const struct hr_job *job) {
    double bytes = hr_job_number(job, HR_ATTR_OWNER_MEMORY), seconds = hr_job_number(job, HR_ATTR_OWNER_TIME);
    return (struct hr_request){bytes > 0 ? bytes_of(bytes) : job->requested_bytes,
                               seconds > 0 ? seconds : job->requested_sec};
}

struct traits hr_traits_of(const struct hr_job *job, struct parameter *parameters) {
    double submit_sec = job->has_submit ? job->submit_sec : job->start_sec;
    const struct hr_request owner = hr_job_owner_request(job);
    struct traits traits = {
        .name = name_keys_of(job),
        .submit_sec = isfinite(submit_sec) ? submit_sec : 0,
        .log_input = log_or_unknown(job->input_bytes),
        .log_cpus = log_or_unknown(job->cpus),
        .log_nodes = log_or_unknown(hr_job_number(job, HR_ATTR_NODES)),
        .log_tasks = log_or_unknown(hr_job_number(job, HR_ATTR_TASKS)),
        .log_allocated_cpus = log_or_unknown(job->cpus),
        .parameters = parameters_of(job, parameters),
    };
    /* An option counts the threads of one task. */
    traits.parameters.threads *= (float)greater(hr_job_number(job, HR_ATTR_TASKS), 1);
    traits.has_command = job->command;
    traits.has_parameters = job->command || traits.parameters.count > 0;
    if (traits.parameters.threads > 0 && (job->cpus > 0 || traits.parameters.threads_sure))
        traits.log_cpus = fmin(traits.log_cpus, log((double)traits.parameters.threads));
    for (enum hr_attribute_index index = 0; index < HR_ATTRIBUTE_COUNT; index++)
        traits.keys[index] = key_of_attribute(job, index);
    for (enum hr_resource resource = 0; resource < HR_RESOURCE_COUNT; resource++)
        traits.log_request[resource] = log_or_unknown(hr_request_get(&owner, resource));
    return traits;
}

/* A run that was watched with no measure of reuse may have reused all its cache, or an input that it read
 * from another's. */
static struct stored_reuse reuse_of(const struct hr_run *run) {
    double bytes = run->reused_bytes > 0 && isfinite(run->reused_bytes) ? run->reused_bytes : 0;
    double read_bytes =
        run->cache_peak_bytes && run->curve_count ? run->curve[run->curve_count - 1].read_bytes : 0;
    if (bytes == 0 && !run->reuse_is_measured) {
        bytes = greater(run->cache_peak_bytes, lesser(run->job.input_bytes, read_bytes));
        bytes = bytes < HELPER_BYTES ? 0 : bytes;
    }
    return (struct stored_reuse){(float)bytes, (float)run->cache_peak_bytes, run->reuse_is_measured,
                                 run->is_stalled};
}

/* With a node unseen a run says only "at least", like one whose end was not seen. So does one that stalled,
 * and if it ran out of time, it was memory that it lacked. */
static enum hr_status status_of(const struct hr_run *run) {
    bool is_bound = run->status == HR_COMPLETED ? run->missing_count > 0 || run->is_stalled
                                                : run->status == HR_TIMEOUT && run->is_stalled;
    return is_bound ? HR_LOST : run->status;
}

static void describe_outcome(struct stored_run *stored, const struct hr_run *run) {
    struct curve_point last =
        stored->curve.count ? stored->curve.points[stored->curve.count - 1] : (struct curve_point){0};
    stored->status = status_of(run);
    stored->reuse = reuse_of(run);
    stored->runtime_sec = greater(isfinite(run->runtime_sec) ? run->runtime_sec : 0, BRIEFEST_SEC);
    stored->seen_sec = (isfinite(run->job.start_sec) ? run->job.start_sec : 0) + stored->runtime_sec;
    stored->log_outcome[HR_TIME] = log(stored->runtime_sec);
    stored->outlived_limit = run->status == HR_COMPLETED && !stored->traits.name.is_watched &&
                             run->job.requested_sec > 0 &&
                             stored->runtime_sec > LEAST_RAISE * run->job.requested_sec + OVERHEAD_SEC;
    double peak_bytes = greater(run->peak_bytes, last.high_bytes);
    /* Accounting often misses the peak of a job that it killed for passing its request. */
    bool was_lowered = run->job.requested_bytes < hr_job_owner_request(&run->job).memory_bytes;
    if (run->status == HR_OOM && (peak_bytes == 0 || was_lowered))
        peak_bytes = greater(peak_bytes, run->job.requested_bytes);
    stored->log_outcome[HR_MEMORY] = log_or_unknown(peak_bytes);
    stored->log_outcome[HR_CPU] = stored->cores = NAN;
    for (enum hr_resource resource = HR_FIRST_FURTHER; resource < HR_RESOURCE_COUNT; resource++)
        stored->log_outcome[resource] = log_or_unknown(hr_run_use(run, resource));
    if (run->cpu_sec > 0 && isfinite(run->cpu_sec))
        stored->cores = run->cpu_sec / stored->runtime_sec;
    else if (stored->curve.has_cpu && last.t_sec > 0)
        stored->cores = last.cpu_sec / last.t_sec;
    double threads = stored->traits.parameters.threads;
    if ((stored->passed_threads = threads > 0 && stored->cores > LEAST_RAISE * threads + WAITING_CORES))
        stored->traits.log_cpus = stored->traits.log_allocated_cpus;
    for (enum hr_resource resource = 0; resource < HR_RESOURCE_COUNT; resource++)
        stored->misses[resource] =
            hr_misses_of(run, resource, exp(stored->log_outcome[resource]), stored->status != HR_COMPLETED);
}

static bool is_sound(const struct hr_counter *counter) {
    bool sound = counter->last > 0 && isfinite(counter->last + counter->total + counter->start_sec);
    for (size_t i = 0; i < HR_COUNTER_MARKS; i++)
        sound &= !isnan(log_or_unknown(counter->end_sec[i]));
    return sound;
}

struct stored_run *hr_stored_run_create(const struct hr_run *run) {
    struct recording recording;
    recording.count = 0;
    for (size_t i = 0; i < run->curve_count; i++)
        hr_recording_add(&recording, &run->curve[i]);
    const char *id = run->job.id ? run->job.id : "";
    struct parameter parameters[HR_MAX_PARAMETERS];
    struct traits traits = hr_traits_of(&run->job, parameters);
    size_t id_size = strlen(id) + 1, parameters_size = traits.parameters.count * sizeof *parameters;
    struct stored_run *stored =
        malloc(sizeof *stored + recording.count * sizeof(struct curve_point) + parameters_size + id_size);
    if (!stored)
        return NULL;
    *stored = (struct stored_run){.traits = traits, .references = 1};
    stored->curve.points = (struct curve_point *)(stored + 1);
    char *rest = (char *)(stored->curve.points + recording.count);
    stored->traits.parameters.all = memcpy(rest, parameters, parameters_size);
    stored->id = memcpy(rest + parameters_size, id, id_size);
    for (size_t i = 0; i < recording.count; i++)
        hr_curve_append(&stored->curve, &recording.samples[i]);
    describe_outcome(stored, run);
    if (is_sound(&run->counter))
        stored->counter = run->counter;
    return stored;
}

void hr_stored_run_release(struct stored_run *stored) {
    if (--stored->references == 0)
        free(stored);
}
