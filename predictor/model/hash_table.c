#include "model/hash_table.h"
#include <errno.h>
#include <stdlib.h>

uint64_t hr_key_join(uint64_t first, uint64_t second) {
    uint64_t key = (first ^ (first >> 29)) * UINT64_C(0x9e3779b97f4a7c15) + second;
    key = (key ^ (key >> 32)) * UINT64_C(0xd6e8feb86659fd93);
    key ^= key >> 32;
    return key ? key : 1;
}

uint64_t hr_key_join_number(uint64_t key, double number) {
    union {
        double number;
        uint64_t bits;
    } value = {number};
    return hr_key_join(key, (value.bits ^ value.bits >> 32) << 1 | 1);
}

uint64_t hr_key_of(const char *text, size_t length) {
    uint64_t key = 0;
    for (size_t i = 0; text && i < length && text[i]; i++)
        key = hr_key_join(key, (unsigned char)text[i]);
    return key;
}

static struct hash_slot *slot_for(const struct hash_table *table, uint64_t key) {
    size_t mask = table->size - 1, at = key & mask;
    while (table->slots[at].key && table->slots[at].key != key)
        at = (at + 1) & mask;
    return &table->slots[at];
}

void *hr_table_find(const struct hash_table *table, uint64_t key) {
    return table->size ? slot_for(table, key)->value : NULL;
}

static int table_grow(struct hash_table *table) {
    struct hash_table grown = {.size = table->size ? 2 * table->size : 64, .count = table->count};
    grown.slots = calloc(grown.size, sizeof *grown.slots);
    if (!grown.slots)
        return -ENOMEM;
    for (size_t i = 0; i < table->size; i++)
        if (table->slots[i].key)
            *slot_for(&grown, table->slots[i].key) = table->slots[i];
    free(table->slots);
    *table = grown;
    return 0;
}

int hr_table_add(struct hash_table *table, uint64_t key, void *value) {
    if (2 * (table->count + 1) > table->size && table_grow(table) < 0)
        return -ENOMEM;
    *slot_for(table, key) = (struct hash_slot){key, value};
    table->count++;
    return 0;
}

void hr_table_remove(struct hash_table *table, uint64_t key) {
    if (!hr_table_find(table, key))
        return;
    size_t mask = table->size - 1, hole = slot_for(table, key) - table->slots;
    table->slots[hole] = (struct hash_slot){0};
    table->count--;
    /* Entries that were placed past the hole would no longer be found, so they are placed again. */
    for (size_t at = (hole + 1) & mask; table->slots[at].key; at = (at + 1) & mask) {
        struct hash_slot moved = table->slots[at];
        table->slots[at] = (struct hash_slot){0};
        *slot_for(table, moved.key) = moved;
    }
}

void *hr_table_find_or_add(struct hash_table *table, uint64_t key, size_t size) {
    void *value = hr_table_find(table, key);
    if (value || ((value = calloc(1, size)) && hr_table_add(table, key, value) == 0))
        return value;
    free(value);
    return NULL;
}

void hr_table_free_values(struct hash_table *table) {
    for (size_t i = 0; i < table->size; i++)
        free(table->slots[i].value);
    free(table->slots);
    *table = (struct hash_table){0};
}
