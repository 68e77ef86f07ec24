/* The banker's algorithm, which both a node's bookings and the pool go by. */
#pragma once

#include <stddef.h>

struct banker_claim {
    double held_bytes;
    double lacking_bytes; /* what it may yet need before it ends and gives back all of its memory */
    size_t index;         /* for the caller */
    double needed_bytes;  /* what must be free now for it to end, once the claims before it have */
};

/* Sorts the claims into the order in which they can best end, with ties by `index`. Sets each `needed_bytes`,
 * and returns the largest. */
double hr_banker_order(struct banker_claim *claims, size_t count);
