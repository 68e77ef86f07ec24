/* Runs a workload through the predictor on a simulated clock. At each moment the predictor knows only what a
 * live one could: the jobs that have ended, and the checkpoints of those still running. */
#include "job/assessment.h"
#include "replay/replay.h"
#include "report/outcome.h"
#include <errno.h>
#include <headroom/booking.h>
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

/* Other jobs see a running job at checkpoints, which grow further apart as it ages. Those of a job with no
 * curve hold only its age, so they are rarer. */
static const double FIRST_CHECKPOINT_SEC = 5;
static const double CHECKPOINT_GROWTH = 1.3;
static const double CURVELESS_CHECKPOINT_GROWTH = 3;

enum { PREDICTOR_CAPACITY = 200000 };

/* A trace does not give the site's limits. After this many jobs, the largest requests so far stand for them.
 */
enum { LIMITS_SEEN_JOBS = 1000 };

/* A job that has been submitted and has not ended. */
struct active_job {
    struct replayed result;
    struct hr_tracker *tracker;
    struct hr_predictor *own_predictor; /* only for a job that may not learn from all runs of its name */
    size_t order;
    bool awaits_booking;
    double checkpoint_sec;
    double due_sec;                   /* since the epoch */
    uint32_t observed[HR_MAX_SERIES]; /* points of each series */
    size_t printed;                   /* pieces of output */
    struct replay_step steps[];
};

struct engine {
    const struct replay_plan *plan;
    struct hr_predictor *predictor;
    struct lineage *lineage;
    struct active_job **heap; /* the next to be due first */
    size_t count;
    double most_asked[HR_SIZED_RESOURCES];
};

static bool is_due_before(const struct active_job *a, const struct active_job *b) {
    return a->due_sec != b->due_sec ? a->due_sec < b->due_sec : a->order < b->order;
}

static void heap_add(struct engine *engine, struct active_job *active) {
    size_t at = engine->count++;
    for (; at > 0 && is_due_before(active, engine->heap[(at - 1) / 2]); at = (at - 1) / 2)
        engine->heap[at] = engine->heap[(at - 1) / 2];
    engine->heap[at] = active;
}

static void heap_replace_first(struct engine *engine, struct active_job *active) {
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < engine->count; at = child) {
        child += child + 1 < engine->count && is_due_before(engine->heap[child + 1], engine->heap[child]);
        if (!is_due_before(engine->heap[child], active))
            break;
        engine->heap[at] = engine->heap[child];
    }
    engine->heap[at] = active;
}

static void active_destroy(struct active_job *active) {
    hr_tracker_destroy(active->tracker);
    hr_predictor_destroy(active->own_predictor);
    free(active);
}

static void job_end_at(struct replayed *job, double t_sec, enum replay_ending ending,
                       enum hr_resource resource) {
    if (t_sec >= 0 && t_sec <= job->end_sec) {
        job->ending = ending;
        job->ended_for = resource;
        job->end_sec = t_sec;
    }
}

static bool has_sample_left(const struct replayed *job) {
    return job->sampled < job->run->curve_count &&
           (job->ending == ENDED_AS_RECORDED || job->run->curve[job->sampled].t_sec < job->end_sec);
}

static void active_schedule(struct active_job *active) {
    const struct replayed *job = &active->result;
    double next_sec = job->run->curve_count ? INFINITY : active->checkpoint_sec;
    if (has_sample_left(job))
        next_sec = job->run->curve[job->sampled].t_sec;
    active->due_sec = job->run->job.start_sec + (active->awaits_booking ? 0 : fmin(next_sec, job->end_sec));
}

/* Nothing slows a job in a trace, so its need is always seen in full and there is no pressure to report. */
static void active_decide(struct active_job *active, double t_sec) {
    struct replayed *job = &active->result;
    struct hr_forecast forecast;
    struct hr_decision decision;
    hr_tracker_forecast(active->tracker, &forecast);
    hr_tracker_decide(active->tracker, &forecast, &(struct hr_pressure){0}, &decision);
    struct replay_step *step = &active->steps[job->sampled];
    step->grant_bytes = (double)decision.grant.memory_bytes;
    for (enum hr_resource resource = 0; resource < HR_RESOURCE_COUNT; resource++) {
        struct hr_range range = hr_forecast_range(&forecast, resource);
        step->p50[resource] = range.p50;
        step->p90[resource] = range.p90;
    }
    if (job->sampled == 0)
        job->similar_runs = forecast.similar_runs;
    for (const struct hr_change *change = decision.changes; change < decision.changes + decision.change_count;
         change++)
        if (job->effective.warns && change->action == HR_WARN && job->warning_sec[change->resource] < 0)
            job->warning_sec[change->resource] = t_sec;
    /* As in a live run, a forecast that goes by printed text never ends a job. */
    if (job->effective.fatal_chance > 0 && job->warning_sec[HR_TIME] >= 0 && forecast.progress_total == 0 &&
        forecast.time_risk.chance >= job->effective.fatal_chance)
        job_end_at(job, t_sec, ENDED_EARLY, HR_TIME);
}

/* Gives the tracker the points of every series up to `t_sec` that it has not had yet. */
static void active_observe_series(struct active_job *active, double t_sec) {
    const struct hr_run *run = active->result.run;
    for (size_t i = 0; i < run->series_count; i++) {
        const struct hr_series *series = &run->series[i];
        for (uint32_t *at = &active->observed[i]; *at < series->count && series->points[*at].t_sec <= t_sec;
             ++*at)
            hr_tracker_observe_use(active->tracker, series->resource, series->device,
                                   series->points[*at].value);
    }
}

/* The same for what the job printed. */
static void active_observe_output(struct active_job *active, double t_sec) {
    const struct printed *printed = workload_printed(active->result.run);
    for (; active->printed < printed->count && printed->pieces[active->printed].t_sec <= t_sec;
         active->printed++)
        hr_tracker_observe_output(active->tracker, &printed->pieces[active->printed]);
}

static bool has_memory_error(const struct hr_run *run) {
    const struct printed *printed = workload_printed(run);
    if (run->status != HR_FAILED || printed->count == 0)
        return false;
    const struct hr_output *last = &printed->pieces[printed->count - 1];
    size_t length = MIN((size_t)(last->text + last->length - printed->pieces->text), HR_MEMORY_ERROR_BYTES);
    return hr_memory_error_find(last->text + last->length - length, length, &(struct hr_memory_error){0});
}

double replay_passed_sec(const struct replayed *job, enum hr_resource resource) {
    const struct hr_run *run = job->run;
    double ceiling = hr_limits_ceiling(&job->effective.limits, resource), first_sec = INFINITY;
    if (ceiling <= 0)
        return -1;
    if (resource == HR_TIME)
        return run->runtime_sec > ceiling ? ceiling : -1;
    for (size_t i = 0; resource == HR_MEMORY && i < run->curve_count; i++)
        if ((double)run->curve[i].need_bytes > ceiling)
            return run->curve[i].t_sec;
    for (const struct hr_series *series = run->series; series < run->series + run->series_count; series++)
        for (size_t i = 0; series->resource == resource && i < series->count; i++)
            first_sec =
                series->points[i].value >= ceiling ? fmin(series->points[i].t_sec, first_sec) : first_sec;
    return isfinite(first_sec) ? first_sec : hr_run_use(run, resource) > ceiling ? run->runtime_sec : -1;
}

static void engine_size(struct engine *engine, struct active_job *active, const struct hr_job *job) {
    for (enum hr_resource resource = 0; resource < HR_SIZED_RESOURCES; resource++) {
        struct hr_terms terms = assessment_terms(job, resource, true);
        engine->most_asked[resource] = fmax(engine->most_asked[resource], terms.owner);
        terms.most = active->order < LIMITS_SEEN_JOBS ? 0 : engine->most_asked[resource];
        if (terms.owner > 0)
            active->result.tries[resource] = hr_tracker_tries(active->tracker, resource, &terms);
        for (size_t i = 0; i < REPLAY_CHANCE_COUNT; i++)
            active->result.quantiles[resource][i] =
                hr_tracker_quantile(active->tracker, resource, REPLAY_CHANCES[i]);
    }
}

static int engine_admit(struct engine *engine, const struct hr_run *run, size_t order) {
    struct active_job *active = malloc(sizeof *active + (run->curve_count + 1) * sizeof *active->steps);
    if (!active)
        return -ENOMEM;
    struct hr_job job = run->job;
    job.start_sec = job.submit_sec = workload_arrival_sec(run);
    struct replay_limits effective = {workload_limits(run), .warns = true, .adapts = true};
    if (engine->plan->limits_of)
        effective = engine->plan->limits_of(&job, engine->plan->context);
    *active = (struct active_job){
        .result = {run, effective, .end_sec = run->runtime_sec, .steps = active->steps},
        .order = order,
        .awaits_booking = engine->plan->books,
        .checkpoint_sec = FIRST_CHECKPOINT_SEC,
    };
    if (lineage_review(engine->lineage, order, &active->own_predictor) == 0)
        active->tracker = hr_tracker_create(active->own_predictor ? active->own_predictor : engine->predictor,
                                            &job, &effective.limits);
    if (!active->tracker) {
        active_destroy(active);
        return -ENOMEM;
    }
    for (enum hr_resource resource = 0; resource < HR_RESOURCE_COUNT; resource++) {
        active->result.warning_sec[resource] = -1;
        if (effective.enforces && hr_resource_describe(resource)->ceiling_ends_job)
            job_end_at(&active->result, fmin(replay_passed_sec(&active->result, resource), run->runtime_sec),
                       ENDED_AT_CEILING, resource);
    }
    active_decide(active, 0);
    if (engine->plan->sizes_requests)
        engine_size(engine, active, &job);
    active_schedule(active);
    heap_add(engine, active);
    return 0;
}

/* The predictor learns what a live run would have stored: the tracker's bounded curve, not the trace's. */
static int engine_learn(struct engine *engine, struct active_job *active, bool ended) {
    const struct hr_run *recorded = active->result.run;
    struct hr_run run;
    if (ended) {
        double end_sec = active->result.ending == ENDED_AS_RECORDED ? INFINITY : active->result.end_sec;
        active_observe_series(active, end_sec);
        active_observe_output(active, end_sec);
    }
    hr_tracker_run(active->tracker, &run);
    run.job.start_sec = recorded->job.start_sec;
    if (ended && active->result.ending != ENDED_AS_RECORDED) {
        run.status = ceiling_status(active->result.ended_for);
        run.runtime_sec = active->result.end_sec;
        run.peak_bytes =
            run.status == HR_OOM ? active->result.effective.limits.ceiling_bytes : run.peak_bytes;
    } else if (ended) {
        run.status = has_memory_error(recorded) ? HR_OOM : recorded->status;
        run.runtime_sec = recorded->runtime_sec;
        run.peak_bytes = recorded->peak_bytes > run.peak_bytes ? recorded->peak_bytes : run.peak_bytes;
        run.cpu_sec = recorded->cpu_sec;
        run.node_count = recorded->node_count;
        run.missing_count = recorded->missing_count;
        run.cache_peak_bytes = recorded->cache_peak_bytes;
        run.reused_bytes = recorded->reused_bytes;
        run.reuse_is_measured = recorded->reuse_is_measured;
        run.is_stalled = recorded->is_stalled;
    } else if (recorded->curve_count == 0) {
        run.runtime_sec = active->checkpoint_sec;
    }
    if (engine->plan->forget_curves)
        run.curve_count = 0;
    double growth = recorded->curve_count ? CHECKPOINT_GROWTH : CURVELESS_CHECKPOINT_GROWTH;
    active->checkpoint_sec = growth * run.runtime_sec;
    return hr_predictor_learn(engine->predictor, &run);
}

static int engine_end_first(struct engine *engine) {
    struct active_job *active = engine->heap[0];
    heap_replace_first(engine, engine->heap[--engine->count]);
    int result = engine_learn(engine, active, true);
    if (result == 0)
        result = engine->plan->on_end(&active->result, engine->plan->context);
    active_destroy(active);
    return result;
}

static int engine_book_first(struct engine *engine) {
    struct active_job *active = engine->heap[0];
    const struct hr_job *job = &active->result.run->job;
    struct hr_tracker *tracker = hr_tracker_create(engine->predictor, job, &(struct hr_limits){0});
    if (!tracker)
        return -ENOMEM;
    for (enum hr_resource resource = 0; resource < HR_SIZED_RESOURCES; resource++) {
        struct hr_terms terms = assessment_terms(job, resource, true);
        active->result.bookings[resource] = hr_tracker_booking(tracker, resource, &terms);
    }
    hr_tracker_destroy(tracker);
    active->awaits_booking = false;
    active_schedule(active);
    heap_replace_first(engine, active);
    return 0;
}

static int engine_advance(struct engine *engine) {
    struct active_job *active = engine->heap[0];
    if (active->awaits_booking)
        return engine_book_first(engine);
    const struct hr_run *run = active->result.run;
    double t_sec = active->checkpoint_sec;
    if (has_sample_left(&active->result)) {
        const struct hr_sample *sample = &run->curve[active->result.sampled++];
        hr_tracker_observe(active->tracker, sample);
        t_sec = sample->t_sec;
        active_observe_series(active, t_sec);
        active_observe_output(active, t_sec);
        active_decide(active, t_sec);
    } else if (run->curve_count > 0 || !(t_sec < active->result.end_sec)) {
        return engine_end_first(engine);
    }
    int result = t_sec >= active->checkpoint_sec ? engine_learn(engine, active, false) : 0;
    active_schedule(active);
    heap_replace_first(engine, active);
    return result;
}

int replay_run(const struct workload *workload, const struct replay_plan *plan) {
    struct engine engine = {plan, hr_predictor_create(), lineage_create(workload),
                            calloc(workload->count + 1, sizeof(struct active_job *))};
    int result = engine.predictor && engine.lineage && engine.heap ? 0 : -ENOMEM;
    if (engine.predictor)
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
        active_destroy(engine.heap[--engine.count]);
    free(engine.heap);
    free(engine.lineage);
    hr_predictor_destroy(engine.predictor);
    return result;
}
