/* Takes the secrets out of a record whose texts were not masked as they were made: one that is imported, or
 * that an earlier release stored. A masked record borrows from the storage, which needs no setting up. */
#pragma once

#include "history/unvaried.h"
#include "job/probe/settings.h"
#include <headroom/identity.h>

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
