/* A hash table from keys that are already hashes, and never 0, to pointers. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct hash_slot {
    uint64_t key;
    void *value;
};

struct hash_table {
    struct hash_slot *slots;
    size_t size, count;
};

/* The key of the first `length` bytes of a text, or 0 for none. */
uint64_t hr_key_of(const char *text, size_t length);
uint64_t hr_key_join(uint64_t first, uint64_t second);
uint64_t hr_key_join_number(uint64_t key, double number);

void *hr_table_find(const struct hash_table *table, uint64_t key);

/* The key must not be there yet. */
int hr_table_add(struct hash_table *table, uint64_t key, void *value);
void hr_table_remove(struct hash_table *table, uint64_t key);

/* Adds a zeroed value of `size` bytes if the key has none. NULL if memory runs out. */
void *hr_table_find_or_add(struct hash_table *table, uint64_t key, size_t size);

/* Frees every value, and leaves the table empty. */
void hr_table_free_values(struct hash_table *table);
