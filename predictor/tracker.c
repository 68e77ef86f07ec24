#include "tracker.h"
#include "model/numbers.h"
#include <errno.h>
#include <stdlib.h>

struct hr_tracker *hr_tracker_create(struct hr_predictor *predictor, const struct hr_job *job,
                                     const struct hr_limits *limits) {
    struct hr_job copy = *job;
    struct hr_tracker *tracker = calloc(1, sizeof *tracker + hr_job_copy_strings(&copy, NULL));
    if (!tracker)
        return NULL;
    hr_job_copy_strings(&copy, tracker->strings);
    tracker->predictor = predictor;
    tracker->job = copy;
    tracker->traits = hr_traits_of(job);
    tracker->limits = *limits;
    tracker->curve.points = tracker->points;
    tracker->grant = hr_grant_initial(limits);
    tracker->memory.patience = 1;
    hr_kin_gather(&tracker->kin, predictor, &tracker->traits, job->id);
    tracker->lessons = predictor->lessons;
    return tracker;
}

void hr_tracker_destroy(struct hr_tracker *tracker) {
    if (!tracker)
        return;
    hr_kin_clear(&tracker->kin);
    hr_series_clear(&tracker->series);
    free(tracker);
}

void hr_tracker_set_limits(struct hr_tracker *tracker, const struct hr_limits *limits) {
    tracker->limits = *limits;
    tracker->standing.valid = false;
}

void hr_tracker_observe(struct hr_tracker *tracker, const struct hr_sample *sample) {
    struct recording *recording = &tracker->recording;
    if (hr_recording_add(recording, sample))
        tracker->curve.count = 0;
    while (tracker->curve.count < recording->count)
        hr_curve_append(&tracker->curve, &recording->samples[tracker->curve.count]);
    double t_sec = recording->samples[recording->count - 1].t_sec;
    tracker->gap_sec = t_sec - tracker->t_sec;
    tracker->t_sec = t_sec;
    tracker->need_bytes = sample->need_bytes;
    if (sample->need_bytes > tracker->high_bytes)
        tracker->high_bytes = sample->need_bytes;
}

int hr_tracker_observe_use(struct hr_tracker *tracker, enum hr_resource resource, uint32_t device,
                           double value) {
    if (!hr_resource_describe(resource) || !isfinite(value) || value < 0)
        return -EINVAL;
    return hr_series_add(&tracker->series, resource, device, (struct hr_point){tracker->t_sec, value});
}

static void outlook_add(struct hr_tracker *tracker, const struct hr_forecast *forecast) {
    /* History arrives just after a live job starts, and what was said without it is not worth keeping. */
    if (!tracker->informed && tracker->kin.count > 0) {
        tracker->informed = true;
        tracker->outlook_count = tracker->t_sec < 1 ? 0 : tracker->outlook_count;
    }
    size_t count = tracker->outlook_count;
    if (forecast->runtime_sec.p50 == 0 ||
        (count && tracker->t_sec <= 1.1 * tracker->outlooks[count - 1].t_sec))
        return;
    if (count == TRACKER_MAX_OUTLOOKS)
        tracker->outlook_count = hr_outlooks_thin(tracker->outlooks, count, count - 1);
    tracker->outlooks[tracker->outlook_count++] = (struct hr_outlook){
        .t_sec = tracker->t_sec,
        .grant_bytes = tracker->grant.memory_bytes,
        .peak_p50_bytes = forecast->peak_bytes.p50,
        .peak_p90_bytes = forecast->peak_bytes.p90,
        .runtime_p50_sec = forecast->runtime_sec.p50,
        .runtime_p90_sec = forecast->runtime_sec.p90,
    };
}

static struct hr_range at_least(struct hr_range range, double floor) {
    return (struct hr_range){greater(range.p10, floor), greater(range.p50, floor), greater(range.p90, floor)};
}

void hr_tracker_forecast(struct hr_tracker *tracker, struct hr_forecast *forecast) {
    hr_forecast_refresh(tracker);
    *forecast = tracker->standing.forecast;
    forecast->peak_bytes = at_least(forecast->peak_bytes, tracker->high_bytes);
    forecast->runtime_sec = at_least(forecast->runtime_sec, tracker->t_sec);
    outlook_add(tracker, forecast);
}

void hr_tracker_decide(struct hr_tracker *tracker, const struct hr_forecast *forecast,
                       const struct hr_pressure *pressure, struct hr_decision *decision) {
    hr_forecast_refresh(tracker);
    decision->change_count = 0;
    hr_grant_memory(tracker, pressure && pressure->held, decision);
    hr_grant_time(tracker, forecast, decision);
    hr_grant_cpus(tracker, forecast, pressure ? pressure->throttled_share : 0, decision);
    hr_warn(tracker, forecast, PEAK, decision);
    hr_warn(tracker, forecast, RUNTIME, decision);
    decision->grant = tracker->grant;
    size_t count = tracker->outlook_count;
    if (count && tracker->outlooks[count - 1].t_sec == tracker->t_sec)
        tracker->outlooks[count - 1].grant_bytes = tracker->grant.memory_bytes;
}

size_t hr_tracker_neighbours(const struct hr_tracker *tracker, struct hr_neighbour *neighbours, size_t most) {
    struct hr_neighbour sorted[MIXTURE_MAX_GUESSES];
    size_t count = tracker->matches.count;
    for (size_t i = 0; i < count; i++) {
        const struct match *match = &tracker->matches.best[i];
        struct hr_neighbour added = {match->relative->run->id, match->surviving_weight};
        size_t at = i;
        for (; at > 0 && sorted[at - 1].weight < added.weight; at--)
            sorted[at] = sorted[at - 1];
        sorted[at] = added;
    }
    double sum = 0;
    size_t kept = 0;
    for (; kept < count && kept < most && sorted[kept].weight > 0.01 * sorted[0].weight; kept++)
        sum += sorted[kept].weight;
    for (size_t i = 0; i < kept; i++)
        neighbours[i] = (struct hr_neighbour){sorted[i].id, sorted[i].weight / sum};
    return kept;
}

void hr_tracker_run(struct hr_tracker *tracker, struct hr_run *run) {
    *run = (struct hr_run){
        .job = tracker->job,
        .status = HR_RUNNING,
        .runtime_sec = tracker->t_sec,
        .peak_bytes = tracker->high_bytes,
        .cpu_sec = tracker->curve.count ? tracker->points[tracker->curve.count - 1].cpu_sec : 0,
        .curve = tracker->recording.samples,
        .curve_count = tracker->recording.count,
        .outlooks = tracker->outlooks,
        .outlook_count = tracker->outlook_count,
        .series = tracker->series.all,
        .series_count = tracker->series.count,
    };
}
