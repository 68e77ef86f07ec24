/* Growing and sorting arrays. One grows by doubling, so its count tells its room and it needs no capacity. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Makes room for one more after the `count` items of an array that began as NULL. False without memory. */
#define ARRAY_GROW(items, count) array_grow(&(items), count, sizeof(__typeof__(*(items))))

bool array_grow(void *variable, size_t count, size_t item_size);

void array_reverse(void *items, size_t count, size_t item_size);

/* -1, 0 or 1, as qsort wants it. */
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

int compare_doubles(const void *left, const void *right);
