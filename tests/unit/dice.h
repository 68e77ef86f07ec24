/* Seeded random numbers, the same on every machine. */
#pragma once

#include <stdint.h>

/* From `low` up to, but not including, `high`. */
static inline double dice_roll(uint64_t *seed, double low, double high) {
    *seed = *seed * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return low + (high - low) * (double)(*seed >> 11) / 0x1p53;
}
