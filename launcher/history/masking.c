#include "history/masking.h"

#include "os/cleanup.h"
#include "text/hash.h"
#include "text/names.h"
#include <errno.h>
#include <headroom/shell.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

/* An entry has six hexadecimal digits for the name, and two for the value. */
#define NAME_DIGITS 6

struct entry {
    char text[UNVARIED_ENTRY_DIGITS + 1];
};

bool parameter_is_from_file(const char *key) {
    return strncmp(key, HR_SETTING_PARAMETER, strlen(HR_SETTING_PARAMETER)) == 0 ||
           strncmp(key, HR_SCRIPT_PARAMETER, strlen(HR_SCRIPT_PARAMETER)) == 0;
}

static bool is_subject(const struct hr_attribute *attribute) {
    return !attribute->text && parameter_is_from_file(attribute->key);
}

bool unvaried_may_apply(const struct hr_job *job) {
    for (size_t i = 0; i < job->extra_count; i++)
        if (is_subject(&job->extra[i]))
            return true;
    return false;
}

/* The last bytes of a text hardly reach the high bits of its hash, so those are mixed once more. */
static uint32_t top_bits(const char *text, int count) {
    return (uint32_t)(hash_text(text) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - count));
}

static struct entry entry_of(const struct hr_attribute *attribute) {
    struct entry entry;
    char value[32];
    snprintf(value, sizeof value, "%.17g", attribute->number);
    snprintf(entry.text, sizeof entry.text, "%08" PRIx32,
             top_bits(attribute->key, 24) << 8 | top_bits(value, 8));
    return entry;
}

/* Whether the fingerprints have one that starts with so many digits of the attribute's. */
static bool has_entry(const char *fingerprints, const struct hr_attribute *attribute, size_t digits) {
    size_t length = fingerprints ? strlen(fingerprints) : 0;
    struct entry entry = length > 0 ? entry_of(attribute) : (struct entry){""};
    for (size_t at = 0; at < length; at += UNVARIED_ENTRY_DIGITS)
        if (strncmp(fingerprints + at, entry.text, digits) == 0)
            return true;
    return false;
}

static bool has_other_entry(const struct hr_job *earlier, const struct hr_attribute *own) {
    const char *fingerprints = hr_job_text(earlier, HR_ATTR_UNVARIED);
    return has_entry(fingerprints, own, NAME_DIGITS) && !has_entry(fingerprints, own, UNVARIED_ENTRY_DIGITS);
}

bool unvaried_script_differs(const struct hr_job *job, const struct hr_job *earlier) {
    for (const struct hr_attribute *own = job->extra; own && own < job->extra + job->extra_count; own++)
        if (!own->text && strncmp(own->key, HR_SCRIPT_PARAMETER, strlen(HR_SCRIPT_PARAMETER)) == 0 &&
            has_other_entry(earlier, own))
            return true;
    return false;
}

static bool differs(const struct hr_attribute *own, const struct hr_job *earlier) {
    struct hr_attribute theirs;
    if (hr_job_get(earlier, own->key, &theirs))
        return !theirs.text && theirs.number != own->number;
    return has_other_entry(earlier, own);
}

uint64_t unvaried_compare(const struct hr_job *job, const struct hr_job *earlier) {
    char kinds[2][HR_KIND_SIZE];
    uint64_t varied = 0;
    for (size_t i = 0; i < MIN(job->extra_count, RECORD_MAX_ATTRIBUTES); i++)
        if (is_subject(&job->extra[i]) && differs(&job->extra[i], earlier))
            varied |= UINT64_C(1) << i;
    if (varied == 0)
        return 0;
    hr_name_kind(job->name, kinds[0]);
    hr_name_kind(earlier->name, kinds[1]);
    return strcmp(kinds[0], kinds[1]) == 0 ? varied : 0;
}

static bool has_varied(const char *key, const struct hr_job *compared, uint64_t varied) {
    for (size_t i = 0; varied > 0; i++, varied >>= 1)
        if (varied & 1 && strcmp(compared->extra[i].key, key) == 0)
            return true;
    return false;
}

void unvaried_withhold(struct hr_job *kept, const struct hr_job *compared, uint64_t varied,
                       struct unvaried_storage *storage) {
    char *end = storage->fingerprints;
    uint32_t count = 0;
    if (!unvaried_may_apply(kept))
        return;
    for (size_t i = 0; i < MIN(kept->extra_count, RECORD_MAX_ATTRIBUTES); i++)
        if (is_subject(&kept->extra[i]) && !has_varied(kept->extra[i].key, compared, varied))
            end = stpcpy(end, entry_of(&kept->extra[i]).text);
        else
            storage->attributes[count++] = kept->extra[i];
    kept->extra = storage->attributes;
    kept->extra_count = count;
    kept->extra_capacity = RECORD_MAX_ATTRIBUTES;
    if (end > storage->fingerprints)
        hr_job_set(kept, &(struct hr_attribute){"unvaried", storage->fingerprints});
}

int unvaried_visit(const struct record *record, const struct hr_job *job, record_visitor *visit,
                   void *context) {
    const char *fingerprints = hr_job_text(&record->run.job, HR_ATTR_UNVARIED);
    if (!fingerprints || record->run.job.extra_count > RECORD_MAX_ATTRIBUTES)
        return visit(record, context);
    struct hr_attribute attributes[RECORD_MAX_ATTRIBUTES];
    struct record restored = *record;
    struct hr_job *earlier = &restored.run.job;
    earlier->extra = memcpy(attributes, earlier->extra, earlier->extra_count * sizeof *attributes);
    earlier->extra_capacity = RECORD_MAX_ATTRIBUTES;
    for (size_t i = 0; i < job->extra_count; i++)
        if (is_subject(&job->extra[i]) && has_entry(fingerprints, &job->extra[i], UNVARIED_ENTRY_DIGITS))
            hr_job_set(earlier, &job->extra[i]);
    return visit(&restored, context);
}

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

/* The shape of the arguments may still hold letters of a secret, so it is worked out again from the masked
 * command. */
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
