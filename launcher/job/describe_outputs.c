#include "job/describe_outputs.h"

#include "text/hash.h"
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

enum { FINGERPRINT_DIGITS = 8 };

struct fingerprint {
    char text[FINGERPRINT_DIGITS + 1];
};

/* One run's output may be the next one's input, so its place in the command counts too. */
static struct fingerprint fingerprint_of(const char *name, const struct named_file *file, size_t distance) {
    struct fingerprint fingerprint;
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
    struct inputs *inputs = description_inputs(description);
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
    struct recall recall = {description_inputs(description), job->name};
    struct hr_job unsized = *job;
    if (!recall.inputs || recall.inputs->named_bytes + recall.inputs->folder_bytes == 0)
        return false;
    unsized.input_bytes = unsized.extra_count = 0;
    unsized.folder = NULL;
    history_candidates(history, &unsized, &(int64_t){HISTORY_BRIEF_CURSOR}, mark_outputs, &recall,
                       &(struct error){""});
    return recall.has_found;
}
