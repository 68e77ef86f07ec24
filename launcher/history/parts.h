/* Makes one run of the parts that a job's nodes have written. */
#pragma once

#include "history/pack.h"

struct held_part {
    struct packed packed;
    const char *id;
    size_t index;
    int64_t revision;
    double published_sec;
    bool is_running;
};

struct merger {
    record_visitor *visit;
    void *context;
    bool with_events;
    struct held_part *parts;
    size_t count;
    const struct held_part *run; /* the parts of the run that is being visited */
    size_t run_count;
};

/* Both keep a copy of a part. */
int merger_add(const struct packed *packed, struct merger *merger);
int merger_add_record(const struct record *record, struct merger *merger);

/* Visits one run for each id among the parts, and drops them. */
int merger_flush(struct merger *merger);
void merger_release(struct merger *merger);

/* Whether every node of a merged run was seen to its end. */
bool parts_are_whole(const struct hr_run *run);
