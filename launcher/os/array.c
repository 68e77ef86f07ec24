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

void array_reverse(void *items, size_t count, size_t item_size) {
    for (size_t i = 0; i < count / 2; i++) {
        char *front = (char *)items + i * item_size, *back = (char *)items + (count - 1 - i) * item_size;
        for (size_t at = 0; at < item_size; at++) {
            char byte = front[at];
            front[at] = back[at];
            back[at] = byte;
        }
    }
}

int compare_doubles(const void *left, const void *right) {
    return ORDER(*(const double *)left, *(const double *)right);
}
