#include "forecast/job_parameters.h"

#include "model/hash_table.h"
#include "recognise/parameters.h"
#include "recognise/words.h"
#include <math.h>
#include <string.h>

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

struct job_parameters hr_parameters_of(const struct hr_job *job,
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
