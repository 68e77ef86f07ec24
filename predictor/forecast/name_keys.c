#include "forecast/name_keys.h"
#include "model/hash_table.h"
#include "recognise/words.h"
#include <headroom/identity.h>
#include <string.h>

#define SEPARATORS " -_.:/"

static bool may_come_from_command(const struct hr_job *job) {
    return hr_name_is_like_program(job->name) &&
           (!job->command || memmem(job->command, strlen(job->command), job->name, strcspn(job->name, " ;")));
}

struct name_keys hr_name_keys_of(const struct hr_job *job) {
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
