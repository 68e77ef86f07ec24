/* When a risk is worth a warning: once, again only if it gets much worse, and withdrawn if it passes. */
#include "decide/tracker.h"
#include "model/tuning.h"

/* Whether the job already uses more than any completed run of its kind did. */
static bool has_outgrown_kind(const struct job_state *state, enum hr_resource resource) {
    const struct neighbours *neighbours = &state->neighbours;
    for (const struct neighbour *at = neighbours->all; at < neighbours->all + neighbours->count; at++)
        if (is_completed_of_kind(at) &&
            (1 + MARGIN) * neighbour_outcome(at, resource) >= state->cached.own[resource].highest)
            return false;
    return neighbours->completed_count > 0;
}

static enum hr_cause cause_of(const struct job_state *state, enum hr_resource resource) {
    const struct own_use *own = &state->cached.own[resource];
    if (resource == HR_TIME && state->cached.progress.credible >= LIKELY_CHANCE &&
        state->cached.progress.end_sec > greater(state->limits.ceiling_sec, state->t_sec))
        return HR_CAUSE_PROGRESS;
    bool has_trend = own->trend.span_sec > 0;
    bool outgrown = has_trend && has_outgrown_kind(state, resource);
    bool is_shown = resource < HR_FIRST_FURTHER || state->neighbours.shows[resource];
    if (state->cached.related_share > LIKELY_CHANCE && is_shown && !outgrown)
        return HR_CAUSE_NEIGHBOURS;
    return has_trend ? HR_CAUSE_TREND : HR_CAUSE_NEED;
}

struct doom_evidence hr_doom_evidence(const struct job_state *state, enum hr_resource resource,
                                      double limit) {
    const struct neighbours *neighbours = &state->neighbours;
    struct doom_evidence evidence = {0};
    double balance = 0;
    for (const struct neighbour *at = neighbours->all; at < neighbours->all + neighbours->count; at++) {
        bool was_killed = was_killed_for(at->run, resource);
        /* A killed run may have been last seen a little short of its limit. */
        double use = neighbour_outcome(at, resource) * (was_killed ? 1 + MARGIN : 1);
        if (at->closeness != SAME_KIND || (!was_killed && at->run->status != HR_COMPLETED))
            continue;
        if (!state->traits.keys[HR_ATTR_NAME] || (resource == HR_TIME && at->run->outlived_limit))
            return (struct doom_evidence){0};
        /* A run that completed with no peak on record still counts against doom. */
        balance += use > limit ? at->weight : -at->weight;
        bool is_own = at->measured || !at->has_other_tag;
        if (!(use > limit) || !(is_own || was_killed))
            continue;
        evidence.runs++;
        evidence.own_runs += is_own;
        evidence.has_strong_run |= at->measured || (is_own && was_killed && use < RAISE_FACTOR * limit);
    }
    return balance > 0 ? evidence : (struct doom_evidence){0};
}

/* If earlier runs were sampled within their start-up, the job's own curve will soon show more, so a doubtful
 * warning can wait for that. */
static bool is_alarming_before_start(const struct job_state *state, enum hr_resource resource,
                                     double chance) {
    const struct neighbour *nearest = state->neighbours.all;
    if (state->neighbours.count > 0 && nearest->measured)
        return chance >= WARN_CHANCE || nearest->run->curve.count == 0 ||
               nearest->run->curve.points[0].t_sec >= START_UP_SEC;
    struct doom_evidence evidence =
        hr_doom_evidence(state, resource, hr_limits_ceiling(&state->limits, resource));
    /* After a single failure, owners usually change the job. */
    return chance >= (resource == HR_MEMORY ? MEMORY_WARN_CHANCE : WARN_CHANCE) && evidence.runs > 1;
}

/* It is much worse if the ceiling will come in half the time, or similar runs need twice what was advised. */
static bool is_much_worse(const struct warning_state *warning, const struct job_state *state,
                          enum hr_resource resource, const struct hr_risk *risk) {
    bool sooner =
        risk->at_sec > 0 && risk->at_sec - warning->since_sec < (warning->at_sec - warning->since_sec) / 2;
    bool larger = cause_of(state, resource) == HR_CAUSE_NEIGHBOURS &&
                  state->cached.own[resource].enough > 2 * warning->enough;
    return (sooner || larger) && state->t_sec >= RAISE_FACTOR * warning->since_sec + START_UP_SEC;
}

static bool is_near_ceiling(const struct job_state *state, enum hr_resource resource) {
    return (resource == HR_TIME || state->t_sec > START_UP_SEC) &&
           LEAST_RAISE * state->highest[resource] >= hr_limits_ceiling(&state->limits, resource);
}

static bool is_alarming(const struct warning_state *warning, const struct job_state *state,
                        enum hr_resource resource, const struct hr_risk *risk) {
    enum hr_cause cause = cause_of(state, resource);
    if (warning->count >= MAX_WARNINGS || (cause == HR_CAUSE_NEED && !is_near_ceiling(state, resource)))
        return false;
    if (warning->active && !is_much_worse(warning, state, resource, risk))
        return false;
    if (state->curve.count == 0)
        return is_alarming_before_start(state, resource, risk->chance);
    /* Until a job has started up, its curve may not tell one behaviour from another. A warning that was once
     * withdrawn also takes a near certainty. */
    bool is_doubtful = state->t_sec < START_UP_SEC || (warning->count > 0 && !warning->active);
    return risk->chance >= (is_doubtful ? 1 - P90_MISS : RUNNING_WARN_CHANCE);
}

/* How many devices have been at work since `from_sec`; NAN unless the latest sample had their utilisation. */
static double count_busy_gpus(const struct job_state *state, double from_sec) {
    double count = NAN;
    for (const struct hr_series *series = state->series.all; series < state->series.all + state->series.count;
         series++) {
        size_t at = series->count;
        if (series->resource != HR_GPU || at == 0 || series->points[at - 1].t_sec < state->t_sec)
            continue;
        while (at > 0 && series->points[at - 1].value < IDLE_GPU_SHARE)
            at--;
        count = (isnan(count) ? 0 : count) + (at > 0 && series->points[at - 1].t_sec > from_sec);
    }
    return count;
}

/* The request is the number of devices that the job was given. */
static void warn_of_idle_gpus(struct warning_state *warning, const struct job_state *state,
                              struct hr_decision *decision) {
    double given = hr_limits_request(&state->limits, HR_GPU), ceiling_sec = state->limits.ceiling_sec;
    if (!(given > 0))
        return;
    double span_sec =
        ceiling_sec > 0 ? lesser(IDLE_GPU_SEC, IDLE_GPU_TIME_SHARE * ceiling_sec) : IDLE_GPU_SEC;
    double busy = count_busy_gpus(state, state->t_sec - span_sec);
    if (warning->active ? !(busy >= given)
                        : !(busy < given) || state->t_sec < span_sec || warning->count >= MAX_WARNINGS)
        return;
    warning->count += warning->active = !warning->active;
    decision->changes[decision->change_count++] = (struct hr_change){
        warning->active ? HR_WARN : HR_WITHDRAW, HR_GPU, HR_CAUSE_UNUSED, given, busy, busy, span_sec};
}

void hr_warn(struct warning_state *warning, const struct job_state *state, const struct hr_forecast *forecast,
             enum hr_resource resource, struct hr_decision *decision) {
    if (resource == HR_GPU) {
        warn_of_idle_gpus(warning, state, decision);
        return;
    }
    struct hr_risk risk = hr_forecast_risk(forecast, resource);
    double enough = state->cached.own[resource].enough;
    if (risk.chance >= LIKELY_CHANCE && is_alarming(warning, state, resource, &risk))
        *warning = (struct warning_state){true, warning->count + 1, state->t_sec, risk.at_sec, enough};
    else if (warning->active && risk.chance < 1 - WARN_CHANCE)
        warning->active = false;
    else
        return;
    double ceiling = hr_limits_ceiling(&state->limits, resource);
    decision->changes[decision->change_count++] = (struct hr_change){
        .action = warning->active ? HR_WARN : HR_WITHDRAW,
        .resource = resource,
        .cause = cause_of(state, resource),
        .from = ceiling,
        .to = warning->active ? greater((1 + MARGIN) * enough, LEAST_RAISE * ceiling) : ceiling,
        .expected = resource != HR_TIME && cause_of(state, resource) == HR_CAUSE_NEED
                        ? state->highest[resource]
                        : hr_forecast_range(forecast, resource).p50,
        .at_sec = risk.at_sec,
        .chance = risk.chance,
    };
}
