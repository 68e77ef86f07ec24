/* Arrays that grow by doubling. Their count tells their room, so they need no capacity of their own. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Makes room for one more after the `count` items of an array that started as NULL. False if memory runs out.
 */
#define ARRAY_GROW(items, count) array_grow(&(items), count, sizeof(__typeof__(*(items))))

bool array_grow(void *variable, size_t count, size_t item_size);
