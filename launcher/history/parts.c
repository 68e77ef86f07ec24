#include "history/parts.h"

#include "os/array.h"
#include "os/cleanup.h"
#include <errno.h>
#include <string.h>
#include <sys/param.h>

int merger_add(const struct packed *packed, struct merger *merger) {
    struct unpacked unpacked;
    struct packed copy = {0};
    const struct record *part = &unpacked.record;
    int result = record_unpack(packed, &unpacked);
    if (result < 0 ||
        (result = ARRAY_GROW(merger->parts, merger->count) ? packed_copy(packed, &copy) : -ENOMEM) < 0)
        return result;
    const char *id = (char *)copy.bytes + (part->run.job.id - (char *)packed->bytes);
    merger->parts[merger->count++] = (struct held_part){copy,
                                                        id,
                                                        part->part.index,
                                                        unpacked.revision,
                                                        unpacked.published_sec,
                                                        part->run.status == HR_RUNNING};
    return 0;
}

int merger_add_record(const struct record *record, struct merger *merger) {
    CLEANUP(packed_release) struct packed packed = {0};
    int result = record_pack(record, 0, &packed);
    return result < 0 ? result : merger_add(&packed, merger);
}

bool parts_are_whole(const struct hr_run *run) {
    return run->missing_count == 0 && run->status != HR_RUNNING && run->status != HR_LOST;
}

void merger_release(struct merger *merger) {
    while (merger->count > 0)
        packed_release(&merger->parts[--merger->count].packed);
    free(merger->parts);
    merger->parts = NULL;
}

static int compare_parts(const struct held_part *a, const struct held_part *b) {
    int order = strcmp(a->id, b->id);
    return order ? order : (a->index > b->index) - (a->index < b->index);
}

static int by_part_then_latest(const void *left, const void *right) {
    const struct held_part *a = left, *b = right;
    int order = compare_parts(a, b);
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

/* Memory that was asked for by the CPU differs from node to node. The job's request leaves its fullest node
 * the same share spare as the node with the least to spare had. */
static uint64_t tightest_request(const struct hr_run *run, const struct unpacked *nodes, size_t count) {
    double bytes = (double)run->job.requested_bytes;
    for (const struct unpacked *at = nodes; at < nodes + count; at++) {
        const struct hr_run *node = &at->record.run;
        if (node->job.requested_bytes > 0 && node->peak_bytes > 0)
            bytes = MIN(bytes, (double)node->job.requested_bytes *
                                   ((double)run->peak_bytes / (double)node->peak_bytes));
    }
    return (uint64_t)bytes;
}

/* The rest of the record is taken from the fullest of the nodes that have the run's status. */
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
    /* Only the first node knows the whole job, follows its time limit and reads the history. */
    const struct record *first = &nodes->record;
    merged.record.run.job = first->run.job;
    merged.record.run.job.start_sec = run->job.start_sec;
    merged.record.run.job.requested_bytes = tightest_request(run, nodes, count);
    merged.record.limits.ceiling_sec = first->limits.ceiling_sec;
    merged.record.run.outlooks = first->run.outlooks;
    /* Its later forecasts follow its own memory, which says nothing of a fuller node's. */
    merged.record.run.outlook_count =
        first->run.peak_bytes < run->peak_bytes ? MIN(first->run.outlook_count, 1) : first->run.outlook_count;
    merged.record.run.counter = first->run.counter;
    memcpy(merged.record.neighbours, first->neighbours, sizeof first->neighbours);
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

static void keep_latest(struct merger *merger) {
    size_t kept = 1;
    if (merger->count == 0)
        return;
    qsort(merger->parts, merger->count, sizeof *merger->parts, by_part_then_latest);
    for (size_t i = 1; i < merger->count; i++) {
        if (compare_parts(&merger->parts[i], &merger->parts[kept - 1]) == 0)
            packed_release(&merger->parts[i].packed);
        else
            merger->parts[kept++] = merger->parts[i];
    }
    merger->count = kept;
}

int merger_flush(struct merger *merger) {
    int result = 0;
    keep_latest(merger);
    for (size_t first = 0, end = 0; first < merger->count && result >= 0; first = end) {
        while (end < merger->count && strcmp(merger->parts[end].id, merger->parts[first].id) == 0)
            end++;
        merger->run = merger->parts + first;
        merger->run_count = end - first;
        result = merge(merger, merger->run, merger->run_count);
    }
    merger_release(merger);
    return MIN(result, 0);
}
