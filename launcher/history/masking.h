/* Keeps secrets out of stored runs. A record is masked here if its texts were not masked as they were made:
 * if it is imported, or an earlier release stored it. It then borrows from the storage, which needs no
 * setting up.
 *
 * A number from a settings file or a script teaches a forecast only if it differs from run to run, and one
 * that never does may be a secret. So a run keeps such a number only once an earlier run has had another
 * value. Until then it keeps a fingerprint of 8 bits, which shows a change but is too short to give the
 * number back. */
#pragma once

#include "history/record.h"
#include "job/probe/inputs.h"
#include <headroom/identity.h>

#define UNVARIED_ENTRY_DIGITS 8

struct unvaried_storage {
    struct hr_attribute attributes[RECORD_MAX_ATTRIBUTES];
    char fingerprints[RECORD_MAX_ATTRIBUTES * UNVARIED_ENTRY_DIGITS + 1];
};

/* Whether a parameter is from a settings file or a script. */
bool parameter_is_from_file(const char *key);

/* Whether the job has any such numbers. */
bool unvaried_may_apply(const struct hr_job *job);

/* Returns a bit for each of the job's `extra` for which an earlier run of its kind had another value. */
uint64_t unvaried_compare(const struct hr_job *job, const struct hr_job *earlier);

/* Whether a number in the job's script has changed from one that had never varied until the earlier run. */
bool unvaried_script_differs(const struct hr_job *job, const struct hr_job *earlier);

/* Puts fingerprints in place of those numbers of `kept` whose bits, as `compared` counts them, are not in
 * `varied`. It then borrows from the storage. */
void unvaried_withhold(struct hr_job *kept, const struct hr_job *compared, uint64_t varied,
                       struct unvaried_storage *storage);

/* Lends a visitor the record, with the job's numbers wherever its fingerprints are theirs. */
int unvaried_visit(const struct record *record, const struct hr_job *job, record_visitor *visit,
                   void *context);

/* The parameter whose value is the digest of a script's arguments. */
#define SCRIPT_OPTIONS HR_SCRIPT_PARAMETER "options"

/* Release 0.2 stored a submitted script with this placement, and with a command of this and its quoted text.
 */
#define SUBMITTED_PLACEMENT "submitted"
#define OLD_SCRIPT_PREFIX "sh -c "

struct masked_texts {
    char bytes[12288];
    size_t used;
};

struct masked_record {
    struct masked_texts texts;
    struct hr_identity identity;
    struct settings_numbers script_numbers;
    struct hr_attribute attributes[RECORD_MAX_ATTRIBUTES];
    struct unvaried_storage unvaried;
};

/* Masks the random words in the name, the label and the folder. */
void record_mask_names(struct record *record, struct masked_texts *texts);

/* Also masks the command and the parameters, and reduces a script's text to its programs. 0 or -ENOMEM. */
int record_mask(struct record *record, struct masked_record *storage);
