#include "packing/banker.h"

#include <math.h>
#include <stdlib.h>

static int by_least_lacking(const void *left, const void *right) {
    const struct banker_claim *a = left, *b = right;
    if (a->lacking_bytes != b->lacking_bytes)
        return a->lacking_bytes < b->lacking_bytes ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

double hr_banker_order(struct banker_claim *claims, size_t count) {
    double freed_bytes = 0, most_bytes = 0;
    qsort(claims, count, sizeof *claims, by_least_lacking);
    for (struct banker_claim *claim = claims; claim < claims + count; claim++) {
        claim->needed_bytes = claim->lacking_bytes - freed_bytes;
        most_bytes = fmax(most_bytes, claim->needed_bytes);
        freed_bytes += claim->held_bytes;
    }
    return most_bytes;
}
