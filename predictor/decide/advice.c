/* What a user is advised to ask for. */
#include "decide/tracker.h"
#include "model/tuning.h"
#include <headroom/requests.h>

double hr_advice_amount(double use, enum hr_resource resource) {
    switch (hr_resource_describe(resource)->unit) {
    case HR_UNIT_BYTES:
        return greater((1 + MARGIN) * use, HELPER_BYTES);
    case HR_UNIT_SECONDS:
        return (1 + TIME_MARGIN) * use;
    case HR_UNIT_CORES:
        return greater(ceil(use - WAITING_CORES), 1);
    default:
        return ceil((1 + MARGIN) * use);
    }
}

/* A use of 0 is not known, and gets no advice. */
static struct hr_request request_for(const double use[HR_RESOURCE_COUNT]) {
    struct hr_request request = {0};
    for (enum hr_resource resource = 0; resource < HR_RESOURCE_COUNT; resource++)
        if (use[resource] > 0)
            hr_request_set(&request, resource, hr_advice_amount(use[resource], resource));
    return request;
}

struct hr_request hr_forecast_advise(const struct hr_forecast *forecast) {
    double use[HR_RESOURCE_COUNT];
    for (enum hr_resource resource = 0; resource < HR_RESOURCE_COUNT; resource++)
        use[resource] = hr_forecast_range(forecast, resource).p90;
    use[HR_CPU] = forecast->cpu_cores.p50; /* too few CPUs only slow a job */
    struct hr_request request = request_for(use);
    request.memory_bytes += request.memory_bytes > 0 ? bytes_of(forecast->cache_room_bytes) : 0;
    return request;
}

/* What completed runs of the job's kind that went past `least` came to, or `otherwise` if there are none.
 * Curves do not count here, since an earlier run that was killed in the same way matches best. */
static double outcome_beyond(const struct job_state *state, enum hr_resource resource, double least,
                             double otherwise) {
    struct guess guesses[MIXTURE_MAX_GUESSES];
    const struct neighbours *neighbours = &state->neighbours;
    size_t count = 0;
    for (const struct neighbour *at = neighbours->all; at < neighbours->all + neighbours->count; at++) {
        double value = neighbour_outcome(at, resource);
        if (is_completed_of_kind(at) && value > least)
            guesses[count++] = (struct guess){.centre = value, .weight = at->weight};
    }
    return count ? hr_guesses_quantile(guesses, count, 0.9) : otherwise;
}

/* After a job was stopped by a ceiling at `used`. */
static double outcome_past_ceiling(const struct job_state *state, enum hr_resource resource, double used) {
    return greater(outcome_beyond(state, resource, used, RAISE_FACTOR * used / (1 + MARGIN)),
                   LEAST_RAISE * used);
}

/* What the next job like this one is expected to use of anything but CPUs; 0 when that is not known. */
static double next_outcome(const struct job_state *state, const struct hr_run *ended,
                           enum hr_resource resource) {
    double used = hr_run_use(ended, resource), ceiling = hr_limits_ceiling(&state->limits, resource);
    if (resource != HR_TIME)
        used = greater(used, state->highest[resource]);
    /* A job that was cut short may have said how far it had to go. */
    const struct progress_estimate *progress = &state->cached.progress;
    if (resource == HR_TIME && ended->status != HR_COMPLETED && progress->credible >= LIKELY_CHANCE &&
        progress->end_sec > used)
        return greater(state->cached.forecast.runtime_sec.p90,
                       ended->status == HR_TIMEOUT ? outcome_past_ceiling(state, resource, used) : 0);
    /* The last sample may come well before the kill. */
    if (resource == HR_MEMORY && ended->status == HR_OOM)
        return outcome_past_ceiling(state, resource, greater(used, ceiling <= 2 * used ? ceiling : 0));
    bool was_refused = !hr_resource_describe(resource)->ceiling_ends_job && ceiling > 0 && used >= ceiling;
    if (was_refused || (resource == HR_TIME && ended->status == HR_TIMEOUT))
        return outcome_past_ceiling(state, resource, used);
    if (ended->status == HR_COMPLETED)
        return used * (1 + ALIKE_LOG);
    return outcome_beyond(state, resource, used, ended->status == HR_TIMEOUT ? (1 + MARGIN) * used : 0);
}

/* The request that the run which has just ended calls for; all 0 if one of its nodes is missing. */
static struct hr_request request_after(const struct job_state *state, const struct hr_run *ended) {
    double use[HR_RESOURCE_COUNT] = {0};
    if (ended->missing_count > 0)
        return request_for(use);
    for (enum hr_resource resource = 0; resource < HR_RESOURCE_COUNT; resource++)
        use[resource] = next_outcome(state, ended, resource);
    bool ran_its_course =
        ended->status == HR_COMPLETED || ended->status == HR_OOM || ended->status == HR_TIMEOUT;
    use[HR_CPU] = ran_its_course ? hr_run_use(ended, HR_CPU) : 0;
    if (ended->is_stalled)
        use[HR_TIME] = use[HR_CPU] = 0;
    struct hr_request request = request_for(use);
    struct reuse_forecast reuse = hr_reuse_forecast(&state->neighbours, ended);
    if (request.memory_bytes > 0)
        request.memory_bytes += bytes_of(hr_reuse_room_bytes(&reuse, &state->job, request.memory_bytes));
    return request;
}

/* What a job that is like the runs of its kind should ask for, taking it to use no more than `most_use`; 0 if
 * there are no such runs. */
static double amount_for_kind(const struct job_state *state, enum hr_resource resource, double most_use) {
    double use = lesser(hr_forecast_enough(state, resource), most_use);
    if (use == 0)
        return 0;
    /* An owner's request shows that a scheduler will hold the job to the figure. */
    double least = isnan(state->traits.log_request[resource]) ? 0 : hr_with_overhead(use, resource);
    return hr_request_of(greater(hr_advice_amount(use, resource), least), state, resource,
                         &(struct hr_terms){0});
}

/* The job has just run, so a fit that reaches far past all the runs of its kind is not believed. One large
 * task at the end of an array can look like steep growth with the index. */
static double most_believable_use(const struct neighbours *neighbours, enum hr_resource resource) {
    double most = 0;
    for (const struct neighbour *at = neighbours->all; at < neighbours->all + neighbours->count; at++)
        if (at->closeness == SAME_KIND)
            most = fmax(most, exp(at->run->log_outcome[resource]));
    return RAISE_FACTOR * most / (1 + MARGIN);
}

/* The next job may be like any run of its kind, and not only like those that this job's curve has matched. */
static void cover_kind(struct hr_request *request, const struct job_state *state) {
    struct hr_tracker *next = hr_tracker_create(state->predictor, &state->job, &(struct hr_limits){0});
    if (!next)
        return;
    hr_forecast_refresh(&next->state);
    for (enum hr_resource resource = 0; resource < HR_SIZED_RESOURCES; resource++) {
        double own = hr_request_get(request, resource);
        double most_use = greater(own, most_believable_use(&next->state.neighbours, resource));
        if (own > 0 && next->state.neighbours.completed_count > 0)
            hr_request_set(request, resource,
                           greater(own, amount_for_kind(&next->state, resource, most_use)));
    }
    hr_tracker_destroy(next);
}

struct hr_request hr_tracker_recommend(struct hr_tracker *tracker, const struct hr_run *ended) {
    struct job_state *state = &tracker->state;
    hr_forecast_refresh(state);
    struct hr_request request =
        ended ? request_after(state, ended) : hr_forecast_advise(&state->cached.forecast);
    if (ended || state->curve.count > 0) {
        cover_kind(&request, state);
        return request;
    }
    for (enum hr_resource resource = 0; resource < HR_SIZED_RESOURCES; resource++) {
        double amount = amount_for_kind(state, resource, INFINITY);
        if (amount > 0)
            hr_request_set(&request, resource, amount);
    }
    return request;
}
