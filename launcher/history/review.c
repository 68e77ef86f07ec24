#include "history/review.h"

#include "history/masking.h"
#include "job/probe/inputs.h"
#include "text/hash.h"
#include "text/units.h"
#include <math.h>
#include <string.h>
#include <sys/param.h>

#define NEW_JOB "this is a new job: "

/* An input this many times as large is other work, unless earlier sizes differ enough to show how it scales.
 */
#define FAR_LARGER 10
#define TELLING_SPREAD 2
#define LEAST_INPUT_BYTES MIB

enum script_match { SCRIPT_UNKNOWN, SCRIPT_SAME, SCRIPT_REWORDED, SCRIPT_REWRITTEN };

static bool texts_differ(const char *one, const char *other) {
    return one && other && strcmp(one, other) != 0;
}

static bool is_of_kind(struct review *review, const struct hr_job *earlier) {
    char kind[HR_KIND_SIZE];
    if (!*review->kind)
        hr_name_kind(review->job->name, review->kind);
    hr_name_kind(earlier->name, kind);
    return strcmp(kind, review->kind) == 0 && !texts_differ(review->job->user, earlier->user);
}

/* A script counts as the same if only its comments, directives, file names, or numbers that have varied
 * before are different. A run with no shape is compared by its command, which lists its first programs. */
static enum script_match match_script(const struct hr_job *job, const struct hr_job *earlier) {
    const char *hash = hr_job_text(job, HR_ATTR_SCRIPT_HASH),
               *old_hash = hr_job_text(earlier, HR_ATTR_SCRIPT_HASH);
    const char *shape = hr_job_text(job, HR_ATTR_SCRIPT_SHAPE),
               *old_shape = hr_job_text(earlier, HR_ATTR_SCRIPT_SHAPE);
    struct hr_attribute unused;
    if (!hash || !old_hash)
        return SCRIPT_UNKNOWN;
    if (strcmp(hash, old_hash) == 0)
        return SCRIPT_SAME;
    if (unvaried_script_differs(job, earlier))
        return SCRIPT_REWRITTEN;
    if (shape && old_shape)
        return strncmp(shape, old_shape, SCRIPT_SHAPE_DIGITS) != 0 ? SCRIPT_REWRITTEN
               : strcmp(shape, old_shape) != 0                     ? SCRIPT_REWORDED
                                                                   : SCRIPT_SAME;
    return hr_job_get(earlier, SCRIPT_OPTIONS, &unused) && texts_differ(job->command, earlier->command)
               ? SCRIPT_REWRITTEN
               : SCRIPT_UNKNOWN;
}

static void add_value(struct review_values *values, const char *text) {
    uint64_t hash = text ? hash_text(text) : 0;
    size_t at = 0;
    while (at < values->count && values->hashes[at] != hash)
        at++;
    if (text && at == values->count && at < REVIEW_TAG_VALUES)
        values->hashes[values->count++] = hash;
}

void review_add(struct review *review, const struct record *record) {
    const struct hr_job *earlier = &record->run.job;
    review->varied |= unvaried_compare(review->job, earlier);
    if (!is_of_kind(review, earlier))
        return;
    enum script_match match = match_script(review->job, earlier);
    if (match == SCRIPT_REWRITTEN) {
        review->rewritten_sec = fmax(review->rewritten_sec, earlier->start_sec);
        return;
    }
    if (match == SCRIPT_REWORDED)
        review->reworded_sec = fmax(review->reworded_sec, earlier->start_sec);
    add_value(&review->shapes, hr_job_text(earlier, HR_ATTR_SCRIPT_SHAPE));
    add_value(&review->folders, match == SCRIPT_UNKNOWN ? earlier->folder : NULL);
    if (earlier->input_bytes == 0 || record->run.status != HR_COMPLETED)
        return;
    if (review->least_input_bytes == 0 || earlier->input_bytes < review->least_input_bytes)
        review->least_input_bytes = earlier->input_bytes;
    review->most_input_bytes = MAX(review->most_input_bytes, earlier->input_bytes);
}

/* Accounting does not show a run's script. It is taken to be that of the next run that was watched. */
static bool has_other_script(const struct review *review, const struct hr_job *earlier,
                             enum script_match match) {
    bool words_count = review->shapes.count < REVIEW_TAG_VALUES;
    if (match == SCRIPT_UNKNOWN)
        return earlier->start_sec < fmax(review->rewritten_sec, words_count ? review->reworded_sec : 0);
    return match == SCRIPT_REWRITTEN || (match == SCRIPT_REWORDED && words_count);
}

static bool is_far_larger(double bytes, double earlier_bytes) {
    return bytes > FAR_LARGER * fmax(earlier_bytes, LEAST_INPUT_BYTES);
}

/* An earlier run with no size for its folders is taken to have had no input folder, unless it had the job's
 * command. */
static bool had_far_less_input(const struct review *review, const struct hr_job *earlier) {
    const struct hr_job *job = review->job;
    struct hr_attribute folders, old_folders;
    hr_job_get(job, HR_FOLDER_PARAMETER, &folders);
    if ((hr_job_get(earlier, HR_FOLDER_PARAMETER, &old_folders) ||
         texts_differ(job->command, earlier->command)) &&
        is_far_larger(folders.number, old_folders.number))
        return true;
    return earlier->input_bytes > 0 &&
           review->most_input_bytes < TELLING_SPREAD * review->least_input_bytes &&
           is_far_larger((double)job->input_bytes, (double)review->most_input_bytes);
}

static const char *find_change(const struct review *review, const struct hr_job *earlier) {
    const struct hr_job *job = review->job;
    enum script_match match = match_script(job, earlier);
    bool is_elsewhere = texts_differ(job->folder, earlier->folder);
    if (has_other_script(review, earlier, match))
        return is_elsewhere ? NEW_JOB "earlier jobs of its name ran another script, in another folder"
                            : NEW_JOB "its script has changed since its earlier runs";
    if (match == SCRIPT_UNKNOWN && is_elsewhere && review->folders.count < REVIEW_TAG_VALUES &&
        hr_name_is_generic(job->name))
        return NEW_JOB "earlier jobs of its name ran in another folder";
    return had_far_less_input(review, earlier) ? NEW_JOB
               "its input is over ten times that of its earlier runs"
                                               : NULL;
}

bool review_keeps(struct review *review, const struct record *record) {
    if (!is_of_kind(review, &record->run.job))
        return true;
    const char *change = find_change(review, &record->run.job);
    review->change = change ? change : review->change;
    review->has_kept |= !change && record->run.status == HR_COMPLETED;
    return !change;
}

const char *review_news(const struct review *review) {
    return review->has_kept ? NULL : review->change;
}
