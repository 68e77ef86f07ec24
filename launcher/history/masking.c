#include "history/masking.h"

#include "os/cleanup.h"
#include "text/secret_names.h"
#include <errno.h>
#include <headroom/shell.h>
#include <string.h>
#include <sys/param.h>

#define MASK "***"
#define MAX_TEXT_BYTES 4096

/* Returns a copy, or NULL if there is no room. It takes up room only once it is kept. */
static char *copy_text(struct masked_texts *texts, const char *text) {
    size_t length = strnlen(text, MAX_TEXT_BYTES);
    if (length >= sizeof texts->bytes - texts->used)
        return NULL;
    *(char *)mempcpy(texts->bytes + texts->used, text, length) = '\0';
    return texts->bytes + texts->used;
}

static const char *keep_copy(struct masked_texts *texts, const char *copy) {
    texts->used += copy ? strlen(copy) + 1 : 0;
    return copy ? copy : MASK;
}

static const char *mask_random_words(struct masked_texts *texts, const char *text) {
    char *copy = text ? copy_text(texts, text) : NULL;
    if (copy)
        hr_mask_random_words(copy);
    return !text || (copy && strlen(copy) == strnlen(text, MAX_TEXT_BYTES)) ? text : keep_copy(texts, copy);
}

void record_mask_names(struct record *record, struct masked_texts *texts) {
    struct hr_job *job = &record->run.job;
    texts->used = 0;
    job->name = mask_random_words(texts, job->name);
    job->label = mask_random_words(texts, job->label);
    job->folder = mask_random_words(texts, job->folder);
}

/* The shape of the arguments keeps the letters of a key, so it is worked out again. */
static int mask_command(struct hr_job *job, struct masked_record *storage) {
    AUTO_FREE char *masked = hr_mask_line(job->command);
    if (!masked)
        return -ENOMEM;
    if (strcmp(masked, job->command) == 0)
        return 0;
    job->command = keep_copy(&storage->texts, copy_text(&storage->texts, masked));
    if (!job->arguments)
        return 0;
    job->arguments = storage->identity.arguments;
    return hr_identify((char *[]){"sh", "-c", masked, NULL}, NULL, NULL, &storage->identity);
}

static void mask_parameters(struct hr_job *job, struct masked_record *storage) {
    uint32_t count = 0;
    for (size_t i = 0; i < MIN(job->extra_count, RECORD_MAX_ATTRIBUTES); i++) {
        struct hr_attribute attribute = job->extra[i];
        bool is_parameter = !hr_attribute_find(attribute.key);
        if (is_parameter)
            attribute.text = mask_random_words(&storage->texts, attribute.text);
        if (!is_parameter ||
            !(parameter_is_from_file(attribute.key) ? name_in_file_is_secret : name_is_secret)(attribute.key))
            storage->attributes[count++] = attribute;
    }
    job->extra = storage->attributes;
    job->extra_count = count;
    job->extra_capacity = RECORD_MAX_ATTRIBUTES;
}

static bool has_script_text(const struct record *record) {
    const struct hr_job *job = &record->run.job;
    return record->placement && strcmp(record->placement, SUBMITTED_PLACEMENT) == 0 &&
           strncmp(job->command, OLD_SCRIPT_PREFIX, strlen(OLD_SCRIPT_PREFIX)) == 0 &&
           !hr_job_text(job, HR_ATTR_SCRIPT_HASH);
}

/* Describes the run as a job with that script is described today. Nothing shows which of its numbers vary. */
static int reduce_script(struct hr_job *job, struct masked_record *storage) {
    struct settings_numbers *numbers = &storage->script_numbers;
    struct hr_script_visitors visitors = {NULL, settings_add_from_script, numbers};
    AUTO_FREE char *unquoted = strdup(job->command);
    if (!unquoted)
        return -ENOMEM;
    const char *text =
        hr_shell_next(&(struct hr_lexer){job->command + strlen(OLD_SCRIPT_PREFIX), unquoted}).word;
    numbers->count = 0;
    if (hr_identify_script(text ? text : "", &visitors, &storage->identity) < 0)
        return -ENOMEM;
    if (!job->name || !job->label || strcmp(job->name, job->label) != 0)
        job->name = storage->identity.name;
    job->command = storage->identity.command;
    job->arguments = storage->identity.arguments;
    hr_job_set(job, &(struct hr_attribute){SCRIPT_OPTIONS, job->arguments});
    for (size_t i = 0; i < numbers->count; i++)
        hr_job_set(job, &(struct hr_attribute){numbers->all[i].name, NULL, numbers->all[i].number});
    unvaried_withhold(job, job, 0, &storage->unvaried);
    return 0;
}

int record_mask(struct record *record, struct masked_record *storage) {
    struct hr_job *job = &record->run.job;
    record_mask_names(record, &storage->texts);
    mask_parameters(job, storage);
    if (!job->command)
        return 0;
    return has_script_text(record) ? reduce_script(job, storage) : mask_command(job, storage);
}
