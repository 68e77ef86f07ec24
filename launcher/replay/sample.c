/* What setting every request would have saved, from a replay of the runs. Given too many, it keeps the
 * kinds of job that reserve most for each run: a few kinds make most of a saving, so a random sample would be
 * far out. */
#include "replay/replay.h"

#include "os/array.h"
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A kind with fewer runs than this has had little chance to save. */
#define LEARNT_RUNS 8

struct sampled_run {
    uint64_t kind;
    double cost, worth; /* the cost is the memory and time that it asked for */
    struct hr_run *run;
};

static double asked_byte_sec(const struct hr_run *run) {
    return (double)hr_job_owner_request(&run->job).memory_bytes * run->runtime_sec;
}

static int by_worth(const void *left, const void *right) {
    const struct sampled_run *a = left, *b = right;
    return a->worth != b->worth ? ORDER(b->worth, a->worth)
           : a->kind != b->kind ? ORDER(a->kind, b->kind)
                                : ORDER(b->run->job.start_sec, a->run->job.start_sec);
}

static int by_kind(const void *left, const void *right) {
    return ORDER(((const struct sampled_run *)left)->kind, ((const struct sampled_run *)right)->kind);
}

/* Keeps the half of the runs whose kinds are worth most. A kind's worth is the mean cost of its runs. */
static void halve(struct replay_sample *sample) {
    struct sampled_run *runs = sample->runs;
    size_t count = sample->workload.count;
    qsort(runs, count, sizeof *runs, by_kind);
    for (size_t first = 0, end = 0; first < count;) {
        double sum = 0;
        for (; end < count && runs[end].kind == runs[first].kind; end++)
            sum += runs[end].cost;
        for (double worth = sum / fmax((double)(end - first), LEARNT_RUNS); first < end; first++)
            runs[first].worth = worth;
    }
    qsort(runs, count, sizeof *runs, by_worth);
    memset(sample->kept_kinds, 0, sizeof sample->kept_kinds);
    for (size_t i = 0; i < count / 2; i++) {
        sample->workload.runs[i] = runs[i].run;
        sample->kept_kinds[runs[i].kind % sizeof sample->kept_kinds] = true;
    }
    /* The more has been seen, the likelier one costly run is to be the exception in its kind. */
    sample->least_worth =
        runs[count / 2].worth * fmin(fmax((double)sample->offered_runs / (double)count / 8, 1), LEARNT_RUNS);
    while (sample->workload.count > count / 2)
        free(runs[--sample->workload.count].run);
}

/* Requests are decided before the start, so curves would only slow the replay. */
int replay_sample_add(struct replay_sample *sample, const struct record *record, uint64_t kind) {
    struct workload *workload = &sample->workload;
    if ((record->mode && !record->scheduler_job) ||
        (record->run.job.requested_bytes == 0 && record->run.job.requested_sec == 0))
        return 0;
    double byte_sec = asked_byte_sec(&record->run), cost = byte_sec + record->run.job.requested_sec;
    sample->offered_runs++;
    sample->offered_byte_sec += byte_sec;
    if (cost < sample->least_worth && !sample->kept_kinds[kind % sizeof sample->kept_kinds])
        return 0;
    if (workload->count >= sample->most_runs)
        halve(sample);
    struct record bare = *record;
    bare.run.curve_count = bare.run.series_count = 0;
    if (!ARRAY_GROW(sample->runs, workload->count) || workload_add(&bare, workload) < 0)
        return -ENOMEM;
    sample->runs[workload->count - 1] =
        (struct sampled_run){kind, cost, .run = workload->runs[workload->count - 1]};
    sample->kept_kinds[kind % sizeof sample->kept_kinds] = true;
    return 0;
}

static int add_job(const struct replayed *job, void *context) {
    struct saving *saving = context;
    struct replay_totals totals = {0};
    totals_add(&totals, job);
    const struct request_totals *memory = &totals.requests[HR_MEMORY], *time = &totals.requests[HR_TIME];
    bool is_kept = memory->spared + time->spared > 0;
    saving->runs += job->tries[HR_MEMORY].count + job->tries[HR_TIME].count > 0;
    saving->byte_sec += memory->owners - memory->reserved;
    saving->sec += time->owners - time->reserved;
    saving->kept_runs += is_kept;
    saving->kept_core_sec += is_kept ? fmax(job->run->job.cpus, 1) * job->run->runtime_sec : 0;
    saving->lost_runs += memory->retried + time->retried > 0;
    saving->lost_core_sec += memory->lost_core_sec + time->lost_core_sec;
    return 0;
}

int replay_sample_run(struct replay_sample *sample, struct saving *saving) {
    struct workload *workload = &sample->workload;
    for (size_t i = 0; i < workload->count; i++)
        sample->kept_byte_sec += asked_byte_sec(workload->runs[i]);
    workload_sort(workload);
    return replay_run(workload, &(struct replay_plan){.on_end = add_job, saving, .sizes_requests = true});
}

void replay_sample_release(struct replay_sample *sample) {
    workload_clear(&sample->workload);
    free(sample->runs);
}
