/* A hash table from keys that are already hashes, and never 0, to pointers. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct slot {
    uint64_t key;
    void *value;
};

struct table {
    struct slot *slots;
    size_t size, count;
};

/* The key of the first `length` bytes of a text, or 0 for none. */
uint64_t hr_key_of(const char *text, size_t length);
uint64_t hr_key_join(uint64_t first, uint64_t second);

void *hr_table_find(const struct table *table, uint64_t key);

/* The key must not be there yet. */
int hr_table_add(struct table *table, uint64_t key, void *value);
void hr_table_remove(struct table *table, uint64_t key);
