#include "known.h"
#include "model/numbers.h"
#include "table.h"
#include <stdlib.h>
#include <string.h>

/* Logs round run times down to whole seconds, so 0 means brief rather than unknown. */
static const double BRIEFEST_SEC = 1e-3;

static double log_or_unknown(double value) {
    return value > 0 && isfinite(value) ? log(value) : NAN;
}

struct traits hr_traits_of(const struct hr_job *job) {
    double submit_sec = job->has_submit ? job->submit_sec : job->start_sec;
    return (struct traits){
        .user = hr_key_of(job->user, SIZE_MAX),
        .name = hr_key_of(job->name, SIZE_MAX),
        .family = job->name ? hr_key_of(job->name, strcspn(job->name, " -_.:/")) : 0,
        .arguments = hr_key_of(job->arguments, SIZE_MAX),
        .folder = hr_key_of(job->folder, SIZE_MAX),
        .label = hr_key_of(job->label, SIZE_MAX),
        .node = hr_key_of(job->node, SIZE_MAX),
        .queue = hr_key_of(job->queue, SIZE_MAX),
        .submit_sec = isfinite(submit_sec) ? submit_sec : 0,
        .log_input = log_or_unknown(job->input_bytes),
        .log_cpus = log_or_unknown(job->cpus),
        .log_request = {log_or_unknown(job->requested_sec), log_or_unknown(job->requested_bytes)},
    };
}

static void count_misses(struct known *known, const struct hr_run *run, enum outcome outcome) {
    double truth = exp(known->log_outcome[outcome]), missed = 0, judged = 0;
    known->first_miss[outcome] = known->later_miss[outcome] = NAN;
    if (run->status != HR_COMPLETED || isnan(truth))
        return;
    for (size_t i = 0; i < run->outlook_count; i++) {
        double p90 = outcome == PEAK ? run->outlooks[i].peak_p90_bytes : run->outlooks[i].runtime_p90_sec;
        if (!(p90 > 0))
            continue;
        bool miss = truth > p90 * 1.0001;
        if (i == 0) {
            known->first_miss[outcome] = miss;
        } else {
            missed += miss;
            known->later_miss[outcome] = missed / ++judged;
        }
    }
}

static void describe_outcome(struct known *known, const struct hr_run *run) {
    struct point last = known->curve.count ? known->curve.points[known->curve.count - 1] : (struct point){0};
    known->status = run->status;
    known->runtime_sec = greater(isfinite(run->runtime_sec) ? run->runtime_sec : 0, BRIEFEST_SEC);
    known->seen_sec = (isfinite(run->job.start_sec) ? run->job.start_sec : 0) + known->runtime_sec;
    known->log_outcome[RUNTIME] = log(known->runtime_sec);
    double peak_bytes = greater(run->peak_bytes, last.high_bytes);
    /* Accounting often misses the peak of a job that it killed for passing its request. */
    if (run->status == HR_OOM && peak_bytes == 0)
        peak_bytes = run->job.requested_bytes;
    known->log_outcome[PEAK] = log_or_unknown(peak_bytes);
    known->cores = NAN;
    if (run->cpu_sec > 0 && isfinite(run->cpu_sec))
        known->cores = run->cpu_sec / known->runtime_sec;
    else if (known->curve.has_cpu && last.t_sec > 0)
        known->cores = last.cpu_sec / last.t_sec;
    count_misses(known, run, RUNTIME);
    count_misses(known, run, PEAK);
}

struct known *hr_known_create(const struct hr_run *run) {
    struct recording recording;
    recording.count = 0;
    for (size_t i = 0; i < run->curve_count; i++)
        hr_recording_add(&recording, &run->curve[i]);
    const char *id = run->job.id ? run->job.id : "";
    size_t id_size = strlen(id) + 1;
    struct known *known = malloc(sizeof *known + recording.count * sizeof(struct point) + id_size);
    if (!known)
        return NULL;
    *known = (struct known){.traits = hr_traits_of(&run->job), .holders = 1};
    known->curve.points = (struct point *)(known + 1);
    known->id = memcpy(known->curve.points + recording.count, id, id_size);
    for (size_t i = 0; i < recording.count; i++)
        hr_curve_append(&known->curve, &recording.samples[i]);
    describe_outcome(known, run);
    return known;
}

void hr_known_release(struct known *known) {
    if (--known->holders == 0)
        free(known);
}
