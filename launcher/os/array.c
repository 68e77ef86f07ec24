#include "os/array.h"

#include <stdlib.h>
#include <string.h>

bool array_grow(void *variable, size_t count, size_t item_size) {
    void *items;
    if (count & (count - 1))
        return true;
    memcpy(&items, variable, sizeof items);
    if (!(items = reallocarray(items, count ? 2 * count : 1, item_size)))
        return false;
    memcpy(variable, &items, sizeof items);
    return true;
}

int compare_doubles(const void *left, const void *right) {
    return ORDER(*(const double *)left, *(const double *)right);
}
