#include "history/parts.h"

#include "os/array.h"
#include "os/cleanup.h"
#include <errno.h>
#include <string.h>
#include <sys/param.h>

size_t part_prefix_length(const char *key) {
    return (size_t)(strrchr(key, *PART_MARK) + 1 - key);
}

int merger_add(const struct packed *packed, void *context) {
    struct merger *merger = context;
    struct unpacked unpacked;
    int result = record_unpack(packed, &unpacked);
    if (result < 0 || unpacked.record.part.count == 0)
        return result < 0 ? result : merger->visit(&unpacked.record, merger->context);
    unsigned char *bytes = ARRAY_GROW(merger->parts, merger->count) ? malloc(packed->size) : NULL;
    if (!bytes)
        return -ENOMEM;
    memcpy(bytes, packed->bytes, packed->size);
    merger->parts[merger->count++] = (struct held_part){
        {bytes, packed->size}, (char *)bytes + (unpacked.key - (char *)packed->bytes), unpacked.revision};
    return 0;
}

void merger_release(struct merger *merger) {
    while (merger->count > 0)
        packed_release(&merger->parts[--merger->count].packed);
    free(merger->parts);
    merger->parts = NULL;
}

static int by_key_then_latest(const void *left, const void *right) {
    const struct held_part *a = left, *b = right;
    int order = strcmp(a->key, b->key);
    return order ? order : (a->revision < b->revision) - (a->revision > b->revision);
}

struct merged_record {
    const struct merger *merger;
    struct record record;
};

static int visit_with_events(const struct record *part, void *context) {
    struct merged_record *merged = context;
    merged->record.events = part->events;
    merged->record.event_count = part->event_count;
    return merged->merger->visit(&merged->record, merged->merger->context);
}

/* Beside the run, the record is that of a node with the run's status, and of those the fullest. */
static int visit_merged(const struct merger *merger, const struct hr_run *run, const struct unpacked *nodes,
                        const struct held_part *parts, size_t count) {
    size_t chosen = 0;
    uint64_t read_bytes = 0, written_bytes = 0;
    for (size_t i = 0; i < count; i++) {
        const struct hr_run *node = &nodes[i].record.run, *best = &nodes[chosen].record.run;
        if (node->status == run->status &&
            (best->status != run->status || node->peak_bytes > best->peak_bytes))
            chosen = i;
        read_bytes += nodes[i].record.read_bytes;
        written_bytes += nodes[i].record.written_bytes;
    }
    struct merged_record merged = {merger, nodes[chosen].record};
    merged.record.run = *run;
    merged.record.part.index = merged.record.part.count = 0;
    merged.record.read_bytes = read_bytes;
    merged.record.written_bytes = written_bytes;
    return packed_visit(&parts[chosen].packed, merger->with_events, visit_with_events, &merged);
}

static int merge(const struct merger *merger, const struct held_part *parts, size_t count) {
    AUTO_FREE struct unpacked *nodes = malloc(count * sizeof *nodes);
    AUTO_FREE struct hr_run *runs = malloc(count * sizeof *runs);
    size_t node_count = 0;
    for (size_t i = 0; nodes && runs && i < count; i++) {
        record_unpack(&parts[i].packed, &nodes[i]);
        runs[i] = nodes[i].record.run;
        node_count = MAX(node_count, nodes[i].record.part.count);
    }
    AUTO_FREE struct hr_run *run = nodes && runs ? hr_run_merge(runs, count, node_count) : NULL;
    return run ? visit_merged(merger, run, nodes, parts, count) : -ENOMEM;
}

void merger_sort(struct merger *merger) {
    size_t kept = 1;
    if (merger->count == 0)
        return;
    qsort(merger->parts, merger->count, sizeof *merger->parts, by_key_then_latest);
    for (size_t i = 1; i < merger->count; i++) {
        if (strcmp(merger->parts[i].key, merger->parts[kept - 1].key) == 0)
            packed_release(&merger->parts[i].packed);
        else
            merger->parts[kept++] = merger->parts[i];
    }
    merger->count = kept;
}

int merger_flush(struct merger *merger) {
    int result = 0;
    merger_sort(merger);
    for (size_t first = 0, end = 0; first < merger->count && result >= 0; first = end) {
        const char *key = merger->parts[first].key;
        while (end < merger->count && strncmp(merger->parts[end].key, key, part_prefix_length(key)) == 0)
            end++;
        result = merge(merger, merger->parts + first, end - first);
    }
    merger_release(merger);
    return MIN(result, 0);
}
