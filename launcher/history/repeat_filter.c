/* Hands a reader the records that repeats.c has picked. */
#include "history/repeats.h"
#include "os/array.h"
#include "os/cleanup.h"
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* If the whole job's peak is this much higher, the record's curve is not that of the fullest node. */
#define OTHER_NODE_RATIO 1.1

/* Fills in the end or the nodes that a record lacks. The record then borrows from `whole` too. */
static void complete(struct record *record, const struct record *whole) {
    struct hr_run *run = &record->run;
    if (run->status == HR_LOST) {
        run->status = whole->run.status;
        run->runtime_sec =
            MAX(run->runtime_sec, whole->run.job.start_sec + whole->run.runtime_sec - run->job.start_sec);
        record->has_exit_code = whole->has_exit_code;
        record->exit_code = whole->exit_code;
        record->exit_signal = whole->exit_signal;
    }
    if (run->missing_count > 0 && whole->run.peak_bytes > 0) {
        run->missing_count = 0;
        run->status = whole->run.status == HR_OOM ? HR_OOM : run->status;
        run->host = whole->run.host;
        run->parts = whole->run.parts;
        run->part_count = whole->run.part_count;
        if ((double)whole->run.peak_bytes > OTHER_NODE_RATIO * (double)run->peak_bytes) {
            run->curve = whole->run.curve;
            run->curve_count = whole->run.curve_count;
        }
    }
    record->peak_is_estimate |= whole->run.peak_bytes > run->peak_bytes && whole->peak_is_estimate;
    run->peak_bytes = MAX(run->peak_bytes, whole->run.peak_bytes);
    run->cpu_sec = MAX(run->cpu_sec, whole->run.cpu_sec);
}

struct completion {
    const struct record *whole;
    record_visitor *visit;
    void *context;
};

static int visit_completed(const struct record *record, void *context) {
    const struct completion *completion = context;
    struct record completed = *record;
    complete(&completed, completion->whole);
    return completion->visit(&completed, completion->context);
}

static int by_position(const void *left, const void *right) {
    return ORDER(((const struct record_digest *)left)->position,
                 ((const struct record_digest *)right)->position);
}

static const struct record_digest *find_digest(const struct repeats *repeats, size_t position) {
    struct record_digest key = {position};
    return repeats->count > 0 ? bsearch(&key, repeats->records, repeats->count, sizeof key, by_position)
                              : NULL;
}

int repeats_visit(const struct repeats *repeats, size_t position, bool with_events, record_visitor *visit,
                  void *context) {
    const struct record_digest *digest = find_digest(repeats, position);
    CLEANUP(packed_release) struct packed kept = {0};
    struct packed packed;
    struct unpacked whole;
    struct completion completion = {&whole.record, visit, context};
    bool is_completed = digest && digest->completed_by && !digest->repeat_of &&
                        repeats->fetch(repeats->source, digest->completed_by->position, &packed) == 0 &&
                        packed_copy(&packed, &kept) == 0 && record_unpack(&kept, &whole) == 0;
    int result = repeats->fetch(repeats->source, position, &packed);
    if (result < 0)
        return result == -ENOENT ? 0 : result;
    return is_completed ? packed_visit(&packed, with_events, visit_completed, &completion)
                        : packed_visit(&packed, with_events, visit, context);
}

static enum want want_of(const struct hr_job *job, const struct hr_job *other) {
    char kinds[2][HR_KIND_SIZE];
    if (!job)
        return WANT_NAME;
    hr_name_kind(job->name, kinds[0]);
    hr_name_kind(other->name, kinds[1]);
    bool is_whole_job = !job->command || (job->name && job->label && strcmp(job->name, job->label) == 0);
    return strcmp(kinds[0], kinds[1]) != 0 ? WANT_NOT : is_whole_job ? WANT_WHOLE_JOB : WANT_NAME;
}

int repeat_filter_add(const struct packed *packed, void *context) {
    struct repeat_filter *filter = context;
    struct packed checked = *packed, copy = {0};
    struct unpacked unpacked;
    const struct record *record = &unpacked.record;
    int result = packed_check(&checked) ? record_peek(packed, &unpacked) : -EBADMSG;
    if (result < 0)
        return result;
    if (!ARRAY_GROW(filter->held, filter->held_count) || packed_copy(&checked, &copy) < 0)
        return -ENOMEM;
    filter->held[filter->held_count++] = copy;
    if (filter->preview)
        filter->preview(record, filter->context);
    if ((result = repeats_add(&filter->repeats, record, filter->held_count - 1, WANT_NOT)) > 0)
        filter->repeats.records[filter->repeats.count - 1].want = want_of(filter->job, &record->run.job);
    return MIN(result, 0);
}

static int fetch_held(void *held, size_t position, struct packed *packed) {
    *packed = ((const struct packed *)held)[position];
    return 0;
}

int repeat_filter_flush(struct repeat_filter *filter) {
    int result = repeats_resolve(&filter->repeats);
    filter->repeats.fetch = fetch_held;
    filter->repeats.source = filter->held;
    for (size_t i = 0; i < filter->held_count && (result >= 0 || result == -EBADMSG); i++) {
        const struct record_digest *digest = find_digest(&filter->repeats, i);
        if (!digest || !digest->repeat_of)
            result = repeats_visit(&filter->repeats, i, false, filter->visit, filter->context);
    }
    return result == -EBADMSG ? 0 : MIN(result, 0);
}

void repeat_filter_release(struct repeat_filter *filter) {
    while (filter->held_count > 0)
        packed_release(&filter->held[--filter->held_count]);
    free(filter->held);
    repeats_release(&filter->repeats);
}
