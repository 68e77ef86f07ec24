/* Arrays that grow. */
#pragma once

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* Makes room for `wanted` items, and is false if memory runs out. */
#define ARRAY_RESERVE(array, capacity, wanted) \
    array_reserve(&(array), &(capacity), wanted, sizeof(__typeof__(*(array))))

static inline bool array_reserve(void *pointer, size_t *capacity, size_t wanted, size_t size) {
    if (wanted <= *capacity)
        return true;
    size_t more = wanted > 2 * *capacity ? wanted : 2 * *capacity;
    void *array;
    memcpy(&array, pointer, sizeof array);
    if (!(array = reallocarray(array, more, size)))
        return false;
    memcpy(pointer, &array, sizeof array);
    *capacity = more;
    return true;
}
