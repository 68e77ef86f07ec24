/* Hands a reader what repeats.c has picked. */
#include "history/repeats.h"
#include "os/array.h"
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* Beyond this, the curve is of another node than the peak. */
#define OTHER_NODE_RATIO 1.1

void record_complete(struct record *record, const struct record *whole) {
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
    struct unpacked unpacked;
    const struct record *record = &unpacked.record;
    int result = record_unpack(packed, &unpacked);
    if (result < 0 ||
        (result = repeats_add(&filter->repeats, record, (int64_t)filter->held_count, WANT_NOT)) < 0)
        return result;
    if (filter->preview)
        filter->preview(record, filter->context);
    if (result > 0)
        filter->repeats.records[filter->repeats.count - 1].want = want_of(filter->job, &record->run.job);
    else if (filter->held_count == 0 && !filter->preview)
        return filter->visit(record, filter->context);
    struct packed copy = {0};
    if (!ARRAY_GROW(filter->held, filter->held_count) || packed_copy(packed, &copy) < 0) {
        filter->repeats.count -= (size_t)result;
        return -ENOMEM;
    }
    filter->held[filter->held_count++] = copy;
    return 0;
}

int repeat_filter_flush(struct repeat_filter *filter) {
    int result = repeats_resolve(&filter->repeats);
    for (size_t i = 0, next = 0; i < filter->held_count && result >= 0; i++) {
        struct unpacked own, whole;
        bool has_number = next < filter->repeats.count && filter->repeats.records[next].place == (int64_t)i;
        const struct record_digest *picked =
            has_number ? &filter->repeats.records[next++] : &(struct record_digest){0};
        if (picked->repeat_of || record_unpack(&filter->held[i], &own) < 0)
            continue;
        if (picked->completed_by && record_unpack(&filter->held[picked->completed_by->place], &whole) == 0)
            record_complete(&own.record, &whole.record);
        result = filter->visit(&own.record, filter->context);
    }
    return MIN(result, 0);
}

void repeat_filter_release(struct repeat_filter *filter) {
    while (filter->held_count > 0)
        packed_release(&filter->held[--filter->held_count]);
    free(filter->held);
    repeats_release(&filter->repeats);
}
