/* A text as a number, for file names and keys. It is FNV-1a, and part of the stored format. */
#pragma once

#include <stdint.h>

#define HASH_PRIME UINT64_C(0x100000001b3)

static inline uint64_t hash_text(const char *text) {
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (; text && *text; text++)
        hash = (hash ^ (unsigned char)*text) * HASH_PRIME;
    return hash;
}
