#include "replay/engine.h"
#include <errno.h>
#include <math.h>
#include <stdlib.h>

/* Others see a running job at checkpoints that grow further apart as it ages. One with no curve has only its
 * age to tell, so it tells it less often. */
static const double FIRST_CHECKPOINT_SEC = 5;
static const double CHECKPOINT_GROWTH = 1.3;
static const double BARE_CHECKPOINT_GROWTH = 3;

enum { PREDICTOR_CAPACITY = 200000 };

/* A job that has been submitted and has not ended. */
struct flight {
    struct replayed result;
    struct hr_tracker *tracker;
    size_t order, sampled;
    double checkpoint_sec;
    double due_sec; /* since the epoch */
    struct replay_step steps[];
};

struct engine {
    const struct replay_plan *plan;
    struct hr_predictor *predictor;
    struct flight **heap; /* the next to be due first */
    size_t count;
};

static bool is_due_before(const struct flight *a, const struct flight *b) {
    return a->due_sec != b->due_sec ? a->due_sec < b->due_sec : a->order < b->order;
}

static void heap_add(struct engine *engine, struct flight *flight) {
    size_t at = engine->count++;
    for (; at > 0 && is_due_before(flight, engine->heap[(at - 1) / 2]); at = (at - 1) / 2)
        engine->heap[at] = engine->heap[(at - 1) / 2];
    engine->heap[at] = flight;
}

static void heap_replace_first(struct engine *engine, struct flight *flight) {
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < engine->count; at = child) {
        child += child + 1 < engine->count && is_due_before(engine->heap[child + 1], engine->heap[child]);
        if (!is_due_before(engine->heap[child], flight))
            break;
        engine->heap[at] = engine->heap[child];
    }
    engine->heap[at] = flight;
}

static void flight_destroy(struct flight *flight) {
    hr_tracker_destroy(flight->tracker);
    free(flight);
}

static void flight_schedule(struct flight *flight) {
    const struct hr_run *run = flight->result.run;
    double next_sec = run->curve_count ? INFINITY : flight->checkpoint_sec;
    if (flight->sampled < run->curve_count)
        next_sec = run->curve[flight->sampled].t_sec;
    flight->due_sec = run->job.start_sec + fmin(next_sec, run->runtime_sec);
}

/* Nothing slows a job in a trace, so its need is always seen in full and there is no pressure to report. */
static void flight_decide(struct flight *flight, double t_sec) {
    struct hr_forecast forecast;
    struct hr_decision decision;
    hr_tracker_forecast(flight->tracker, &forecast);
    hr_tracker_decide(flight->tracker, &forecast, &(struct hr_pressure){0}, &decision);
    flight->steps[flight->sampled] =
        (struct replay_step){decision.grant.memory_bytes, forecast.peak_bytes.p50, forecast.peak_bytes.p90,
                             forecast.runtime_sec.p50, forecast.runtime_sec.p90};
    if (flight->sampled == 0)
        flight->result.similar_runs = forecast.similar_runs;
    for (size_t i = 0; i < decision.change_count; i++) {
        bool is_memory = decision.changes[i].resource == HR_MEMORY;
        double *warning_sec =
            is_memory ? &flight->result.memory_warning_sec : &flight->result.time_warning_sec;
        if (decision.changes[i].action == HR_WARN && *warning_sec < 0)
            *warning_sec = t_sec;
    }
}

static int engine_admit(struct engine *engine, const struct hr_run *run, size_t order) {
    struct flight *flight = malloc(sizeof *flight + (run->curve_count + 1) * sizeof *flight->steps);
    if (!flight)
        return -ENOMEM;
    struct hr_job job = run->job;
    job.start_sec = job.submit_sec = workload_arrival_sec(run);
    struct hr_limits limits = {.ceiling_bytes = job.requested_bytes, .ceiling_sec = job.requested_sec};
    if (engine->plan->limits_of)
        limits = engine->plan->limits_of(&job, engine->plan->context);
    *flight = (struct flight){
        .result = {run, limits, flight->steps, .memory_warning_sec = -1, .time_warning_sec = -1},
        .tracker = hr_tracker_create(engine->predictor, &job, &limits),
        .order = order,
        .checkpoint_sec = FIRST_CHECKPOINT_SEC,
    };
    if (!flight->tracker) {
        free(flight);
        return -ENOMEM;
    }
    flight_decide(flight, 0);
    flight_schedule(flight);
    heap_add(engine, flight);
    return 0;
}

/* The predictor learns what a live run would have stored: the tracker's bounded curve, not the trace's. */
static int engine_learn(struct engine *engine, struct flight *flight, bool ended) {
    const struct hr_run *truth = flight->result.run;
    struct hr_run run;
    hr_tracker_run(flight->tracker, &run);
    run.job.start_sec = truth->job.start_sec;
    if (ended) {
        run.status = truth->status;
        run.runtime_sec = truth->runtime_sec;
        run.peak_bytes = truth->peak_bytes > run.peak_bytes ? truth->peak_bytes : run.peak_bytes;
        run.cpu_sec = truth->cpu_sec;
    } else if (truth->curve_count == 0) {
        run.runtime_sec = flight->checkpoint_sec;
    }
    if (engine->plan->forget_curves)
        run.curve_count = 0;
    double growth = truth->curve_count ? CHECKPOINT_GROWTH : BARE_CHECKPOINT_GROWTH;
    flight->checkpoint_sec = growth * run.runtime_sec;
    return hr_predictor_learn(engine->predictor, &run);
}

static int engine_end_first(struct engine *engine) {
    struct flight *flight = engine->heap[0];
    heap_replace_first(engine, engine->heap[--engine->count]);
    int result = engine_learn(engine, flight, true);
    if (result == 0)
        result = engine->plan->on_end(&flight->result, engine->plan->context);
    flight_destroy(flight);
    return result;
}

static int engine_advance(struct engine *engine) {
    struct flight *flight = engine->heap[0];
    const struct hr_run *run = flight->result.run;
    double t_sec = flight->checkpoint_sec;
    if (flight->sampled < run->curve_count) {
        const struct hr_sample *sample = &run->curve[flight->sampled++];
        hr_tracker_observe(flight->tracker, sample);
        t_sec = sample->t_sec;
        flight_decide(flight, t_sec);
    } else if (run->curve_count > 0 || !(t_sec < run->runtime_sec)) {
        return engine_end_first(engine);
    }
    int result = t_sec >= flight->checkpoint_sec ? engine_learn(engine, flight, false) : 0;
    flight_schedule(flight);
    heap_replace_first(engine, flight);
    return result;
}

int replay_run(const struct workload *workload, const struct replay_plan *plan) {
    struct engine engine = {plan, hr_predictor_create(),
                            calloc(workload->count + 1, sizeof(struct flight *))};
    int result = engine.predictor && engine.heap ? 0 : -ENOMEM;
    if (result == 0)
        hr_predictor_set_capacity(engine.predictor, PREDICTOR_CAPACITY);
    for (size_t next = 0; result == 0 && (next < workload->count || engine.count > 0);) {
        double arrival_sec = next < workload->count ? workload_arrival_sec(workload->runs[next]) : INFINITY;
        if (engine.count > 0 && engine.heap[0]->due_sec <= arrival_sec) {
            result = engine_advance(&engine);
        } else {
            result = engine_admit(&engine, workload->runs[next], next);
            next++;
        }
    }
    while (engine.count > 0)
        flight_destroy(engine.heap[--engine.count]);
    free(engine.heap);
    hr_predictor_destroy(engine.predictor);
    return result;
}
