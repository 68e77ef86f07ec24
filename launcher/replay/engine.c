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
    size_t order;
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

static void flight_cut(struct flight *flight, enum replay_fate fate, double t_sec) {
    if (t_sec <= flight->result.end_sec) {
        flight->result.fate = fate;
        flight->result.end_sec = t_sec;
    }
}

static bool has_sample_left(const struct replayed *job) {
    return job->sampled < job->run->curve_count &&
           (job->fate == FATE_AS_RECORDED || job->run->curve[job->sampled].t_sec < job->end_sec);
}

static void flight_schedule(struct flight *flight) {
    const struct replayed *job = &flight->result;
    double next_sec = job->run->curve_count ? INFINITY : flight->checkpoint_sec;
    if (has_sample_left(job))
        next_sec = job->run->curve[job->sampled].t_sec;
    flight->due_sec = job->run->job.start_sec + fmin(next_sec, job->end_sec);
}

/* Nothing slows a job in a trace, so its need is always seen in full and there is no pressure to report. */
static void flight_decide(struct flight *flight, double t_sec) {
    struct replayed *job = &flight->result;
    struct hr_forecast forecast;
    struct hr_decision decision;
    hr_tracker_forecast(flight->tracker, &forecast);
    hr_tracker_decide(flight->tracker, &forecast, &(struct hr_pressure){0}, &decision);
    flight->steps[job->sampled] =
        (struct replay_step){decision.grant.memory_bytes, forecast.peak_bytes.p50, forecast.peak_bytes.p90,
                             forecast.runtime_sec.p50, forecast.runtime_sec.p90};
    if (job->sampled == 0)
        job->similar_runs = forecast.similar_runs;
    for (size_t i = 0; job->effective.warns && i < decision.change_count; i++) {
        double *warning_sec =
            decision.changes[i].resource == HR_MEMORY ? &job->memory_warning_sec : &job->time_warning_sec;
        if (decision.changes[i].action == HR_WARN && *warning_sec < 0)
            *warning_sec = t_sec;
    }
    if (job->effective.fatal_chance > 0 && job->time_warning_sec >= 0 &&
        forecast.time_risk.chance >= job->effective.fatal_chance)
        flight_cut(flight, FATE_ENDED_EARLY, t_sec);
}

/* With no sample to show when a job passed its memory ceiling, it is taken to have done so at its end. */
static void flight_enforce(struct flight *flight) {
    const struct hr_run *run = flight->result.run;
    const struct hr_limits *limits = &flight->result.effective.limits;
    size_t at = 0;
    while (at < run->curve_count && run->curve[at].need_bytes <= limits->ceiling_bytes)
        at++;
    if (limits->ceiling_bytes && (at < run->curve_count || run->peak_bytes > limits->ceiling_bytes))
        flight_cut(flight, FATE_OUT_OF_MEMORY,
                   at < run->curve_count ? fmin(run->curve[at].t_sec, run->runtime_sec) : run->runtime_sec);
    if (limits->ceiling_sec > 0 && run->runtime_sec > limits->ceiling_sec)
        flight_cut(flight, FATE_OUT_OF_TIME, limits->ceiling_sec);
}

static int engine_admit(struct engine *engine, const struct hr_run *run, size_t order) {
    struct flight *flight = malloc(sizeof *flight + (run->curve_count + 1) * sizeof *flight->steps);
    if (!flight)
        return -ENOMEM;
    struct hr_job job = run->job;
    job.start_sec = job.submit_sec = workload_arrival_sec(run);
    struct replay_effective_limits effective = {
        {.ceiling_bytes = job.requested_bytes, .ceiling_sec = job.requested_sec},
        .warns = true,
        .adapts = true};
    if (engine->plan->effective_limits_of)
        effective = engine->plan->effective_limits_of(&job, engine->plan->context);
    *flight = (struct flight){
        .result = {run, effective, .end_sec = run->runtime_sec, .steps = flight->steps,
                   .memory_warning_sec = -1, .time_warning_sec = -1},
        .tracker = hr_tracker_create(engine->predictor, &job, &effective.limits),
        .order = order,
        .checkpoint_sec = FIRST_CHECKPOINT_SEC,
    };
    if (!flight->tracker) {
        free(flight);
        return -ENOMEM;
    }
    if (effective.enforces)
        flight_enforce(flight);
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
    if (ended && flight->result.fate != FATE_AS_RECORDED) {
        run.status = flight->result.fate == FATE_OUT_OF_MEMORY ? HR_OOM : HR_TIMEOUT;
        run.runtime_sec = flight->result.end_sec;
        run.peak_bytes =
            run.status == HR_OOM ? flight->result.effective.limits.ceiling_bytes : run.peak_bytes;
    } else if (ended) {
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
    if (has_sample_left(&flight->result)) {
        const struct hr_sample *sample = &run->curve[flight->result.sampled++];
        hr_tracker_observe(flight->tracker, sample);
        t_sec = sample->t_sec;
        flight_decide(flight, t_sec);
    } else if (run->curve_count > 0 || !(t_sec < flight->result.end_sec)) {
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
