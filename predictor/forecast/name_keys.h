/* A name as the predictor compares it. */
#pragma once

#include "recognise/kind.h"
#include <headroom/run.h>

/* Hashes of a name's kind, and of parts of that. */
struct name_keys {
    uint64_t kind, first_word;
    uint64_t without_word[2]; /* the first, and the last; 0 for a name of one word */
    enum name_worth worth;
    bool is_watched, is_program; /* its command was seen, and the name may come from that */
};

struct name_keys hr_name_keys_of(const struct hr_job *job);
