/* Makes one run of the parts that a job's nodes have stored. */
#pragma once

#include "history/pack.h"

struct merger {
    record_visitor *visit;
    void *context;
    bool with_events;
    struct held_part {
        struct packed packed;
        const char *key;
        int64_t revision;
    } * parts;
    size_t count;
};

/* A packed_visitor with a merger as its context. Visits a whole run at once, and keeps a copy of a part. */
int merger_add(const struct packed *packed, void *context);

/* Orders the parts by key, and keeps only the latest with each. */
void merger_sort(struct merger *merger);

/* Visits one run for each id among the parts, and drops them. */
int merger_flush(struct merger *merger);
void merger_release(struct merger *merger);

/* The length of the start of a part's key that the other parts of its run share. */
size_t part_prefix_length(const char *key);
