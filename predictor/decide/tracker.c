/* The public functions of a tracker: they feed it what the job does, and read its forecasts and decisions. */
#include "decide/tracker.h"
#include "forecast/neighbours.h"
#include "model/tuning.h"
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

struct hr_tracker *hr_tracker_create(struct hr_predictor *predictor, const struct hr_job *job,
                                     const struct hr_limits *limits) {
    struct hr_job copy = *job;
    struct hr_tracker *tracker = calloc(1, sizeof *tracker + hr_job_copy_strings(&copy, NULL));
    if (!tracker)
        return NULL;
    hr_job_copy_strings(&copy, tracker->strings);
    struct job_state *state = &tracker->state;
    state->predictor = predictor;
    state->job = copy;
    state->traits = hr_traits_of(job, state->parameters);
    state->limits = *limits;
    state->curve.points = state->points;
    tracker->grants = hr_grants_initial(limits);
    hr_forecast_search(state);
    return tracker;
}

void hr_tracker_destroy(struct hr_tracker *tracker) {
    if (!tracker)
        return;
    hr_neighbours_clear(&tracker->state.neighbours);
    hr_series_clear(&tracker->state.series);
    free(tracker->state.loops);
    free(tracker);
}

void hr_tracker_set_limits(struct hr_tracker *tracker, const struct hr_limits *limits) {
    tracker->state.limits = *limits;
    tracker->state.cached.valid = false;
}

void hr_tracker_set_inputs(struct hr_tracker *tracker, const struct hr_job *job) {
    struct job_state *state = &tracker->state;
    uint32_t kept = 0;
    for (size_t i = 0; i < state->job.extra_count; i++) {
        struct hr_attribute own = state->job.extra[i], given;
        if (hr_job_get(job, own.key, &given))
            state->job.extra[kept++] = (struct hr_attribute){own.key, own.text, given.number};
    }
    state->job.extra_count = kept;
    state->job.input_bytes = job->input_bytes;
    state->traits = hr_traits_of(&state->job, state->parameters);
    hr_forecast_search(state);
}

void hr_tracker_observe(struct hr_tracker *tracker, const struct hr_sample *sample) {
    struct job_state *state = &tracker->state;
    struct recording *recording = &state->recording;
    if (hr_recording_add(recording, sample))
        state->curve.count = 0;
    while (state->curve.count < recording->count)
        hr_curve_append(&state->curve, &recording->samples[state->curve.count]);
    double t_sec = recording->samples[recording->count - 1].t_sec;
    state->gap_sec = t_sec - state->t_sec;
    state->t_sec = state->highest[HR_TIME] = t_sec;
    state->need_bytes = sample->need_bytes;
    state->highest[HR_MEMORY] = greater(sample->need_bytes, state->highest[HR_MEMORY]);
}

int hr_tracker_observe_use(struct hr_tracker *tracker, enum hr_resource resource, uint32_t device,
                           double value) {
    struct job_state *state = &tracker->state;
    if (!hr_resource_describe(resource) || !isfinite(value) || value < 0)
        return -EINVAL;
    if (resource >= HR_FIRST_FURTHER)
        state->highest[resource] = greater(value, state->highest[resource]);
    return hr_series_add(&state->series, resource, device, (struct hr_point){state->t_sec, value});
}

/* Numbers in the command may be the totals of counts that the job prints. */
static struct loops *loops_of(struct job_state *state) {
    if (!state->loops && (state->loops = hr_loops_create()))
        hr_totals_add_job(&state->loops->totals, &state->job);
    return state->loops;
}

int hr_tracker_observe_output(struct hr_tracker *tracker, const struct hr_output *output) {
    if (output->stream >= HR_MAX_STREAMS || !isfinite(output->t_sec) || output->t_sec < 0)
        return -EINVAL;
    struct loops *loops = loops_of(&tracker->state);
    if (loops)
        hr_loops_read(loops, output);
    return loops ? 0 : -ENOMEM;
}

static void outlook_add(struct hr_tracker *tracker, const struct hr_forecast *forecast) {
    /* History arrives just after a live job starts, and what was said without it is not worth keeping. */
    if (!tracker->state.informed && tracker->state.neighbours.count > 0) {
        tracker->state.informed = true;
        tracker->outlook_count = tracker->state.t_sec < START_UP_SEC ? 0 : tracker->outlook_count;
    }
    size_t count = tracker->outlook_count;
    if (forecast->runtime_sec.p50 == 0 ||
        (count && tracker->state.t_sec <= (1 + REFRESH_SHARE) * tracker->outlooks[count - 1].t_sec))
        return;
    if (count == TRACKER_MAX_OUTLOOKS)
        tracker->outlook_count = hr_outlooks_thin(tracker->outlooks, count, count - 1);
    tracker->outlooks[tracker->outlook_count++] = (struct hr_outlook){
        .t_sec = tracker->state.t_sec,
        .grant_bytes = tracker->grants.grant.memory_bytes,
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
    hr_forecast_refresh(&tracker->state);
    *forecast = tracker->state.cached.forecast;
    for (enum hr_resource resource = 0; resource < HR_RESOURCE_COUNT; resource++) {
        struct hr_range range = hr_forecast_range(forecast, resource);
        double least = tracker->state.highest[resource];
        if (!(range.p10 >= least && range.p50 >= least && range.p90 >= least))
            hr_forecast_set(forecast, resource, at_least(range, least), hr_forecast_risk(forecast, resource));
    }
    hr_progress_report(tracker->state.loops, &tracker->state.cached.progress, forecast);
    outlook_add(tracker, forecast);
}

double hr_tracker_quantile(struct hr_tracker *tracker, enum hr_resource resource, double chance) {
    if (!hr_resource_describe(resource) || resource == HR_CPU || !(chance > 0 && chance < 1))
        return 0;
    hr_forecast_refresh(&tracker->state);
    return hr_forecast_quantile(&tracker->state, resource, chance);
}

void hr_tracker_decide(struct hr_tracker *tracker, const struct hr_forecast *forecast,
                       const struct hr_pressure *pressure, struct hr_decision *decision) {
    hr_forecast_refresh(&tracker->state);
    decision->change_count = 0;
    hr_grants_decide(&tracker->grants, &tracker->state, forecast,
                     pressure ? *pressure : (struct hr_pressure){0}, decision);
    for (enum hr_resource resource = 0; resource < HR_RESOURCE_COUNT; resource++)
        hr_warn(&tracker->warnings[resource], &tracker->state, forecast, resource, decision);
    size_t count = tracker->outlook_count;
    if (count && tracker->outlooks[count - 1].t_sec == tracker->state.t_sec)
        tracker->outlooks[count - 1].grant_bytes = tracker->grants.grant.memory_bytes;
}

size_t hr_tracker_neighbours(const struct hr_tracker *tracker, struct hr_neighbour *neighbours, size_t most) {
    struct hr_neighbour sorted[MIXTURE_MAX_GUESSES];
    size_t count = tracker->state.matches.count;
    for (size_t i = 0; i < count; i++) {
        const struct match *match = &tracker->state.matches.best[i];
        struct hr_neighbour added = {match->neighbour->run->id, match->surviving_weight};
        size_t at = i;
        for (; at > 0 && sorted[at - 1].weight < added.weight; at--)
            sorted[at] = sorted[at - 1];
        sorted[at] = added;
    }
    double sum = 0;
    size_t kept = 0;
    for (; kept < count && kept < most && sorted[kept].weight > NEGLIGIBLE_SHARE * sorted[0].weight; kept++)
        sum += sorted[kept].weight;
    for (size_t i = 0; i < kept; i++)
        neighbours[i] = (struct hr_neighbour){sorted[i].id, sorted[i].weight / sum};
    return kept;
}

struct name_search {
    uint32_t key;
    struct hr_effect *effect;
};

static void take_name(const struct hr_attribute *parameter, void *context) {
    struct name_search *search = context;
    if (hr_parameter_key(parameter->key) == search->key)
        snprintf(search->effect->name, sizeof search->effect->name, "%s", parameter->key);
}

/* Runs keep only hashes of names, so a parameter that the job itself lacks is left out. */
size_t hr_tracker_effects(const struct hr_tracker *tracker, struct hr_effect *effects, size_t most) {
    static const char *const names[] = {"", "", "input size", "CPUs", "node type", "nodes", "tasks"};
    const struct neighbours *neighbours = &tracker->state.neighbours;
    size_t count = 0;
    for (const struct effect *at = neighbours->effects;
         at < neighbours->effects + neighbours->effect_count && count < most; at++) {
        effects[count] = (struct hr_effect){at->resource, "", at->is_category, at->exponent, at->factor};
        snprintf(effects[count].name, sizeof effects->name, "%s", names[at->kind]);
        if (at->key)
            hr_job_parameters(&tracker->state.job, take_name,
                              &(struct name_search){at->key, &effects[count]});
        count += effects[count].name[0] != '\0';
    }
    return count;
}

void hr_tracker_run(struct hr_tracker *tracker, struct hr_run *run) {
    *run = (struct hr_run){
        .job = tracker->state.job,
        .status = HR_RUNNING,
        .runtime_sec = tracker->state.t_sec,
        .peak_bytes = bytes_of(tracker->state.highest[HR_MEMORY]),
        .cpu_sec =
            tracker->state.curve.count ? tracker->state.points[tracker->state.curve.count - 1].cpu_sec : 0,
        .curve = tracker->state.recording.samples,
        .curve_count = tracker->state.recording.count,
        .outlooks = tracker->outlooks,
        .outlook_count = tracker->outlook_count,
        .series = tracker->state.series.all,
        .series_count = tracker->state.series.count,
        .counter = hr_progress_summarise(tracker->state.loops, tracker->state.t_sec),
    };
}
