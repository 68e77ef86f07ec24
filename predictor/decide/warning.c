#include "decide/warning.h"
#include "model/tuning.h"

static enum hr_cause cause_of(const struct job_state *state, enum hr_resource resource) {
    const struct own_use *own = &state->cached.own[resource];
    if (resource == HR_TIME && state->cached.progress.credible >= BELIEVABLE &&
        state->cached.progress.end_sec > greater(state->limits.ceiling_sec, state->t_sec))
        return HR_CAUSE_PROGRESS;
    bool has_trend = own->trend.span_sec > 0;
    bool outgrown = has_trend && state->neighbours.completed_count > 0 &&
                    hr_share_reaching(&state->neighbours, resource, own->highest) == 0;
    bool is_shown = resource < HR_FIRST_FURTHER || state->neighbours.shows[resource];
    if (state->cached.related_share > RELATED_SHARE && is_shown && !outgrown)
        return HR_CAUSE_NEIGHBOURS;
    return has_trend ? HR_CAUSE_TREND : HR_CAUSE_NEED;
}

/* Whether the curve is about to say more, going by how soon the likeliest run was first sampled. */
static bool is_early(const struct job_state *state) {
    if (state->curve.count > 0 || state->neighbours.count == 0)
        return state->t_sec < EARLY_SEC;
    const struct curve *curve = &state->neighbours.all[0].run->curve;
    return curve->count > 0 && curve->points[0].t_sec < EARLY_SEC;
}

/* It is much worse if the ceiling will come in half the time, or similar runs need twice what was advised. */
static bool is_much_worse(const struct warning_state *warning, const struct job_state *state,
                          enum hr_resource resource, const struct hr_risk *risk) {
    bool sooner =
        risk->at_sec > 0 && risk->at_sec - warning->since_sec < (warning->at_sec - warning->since_sec) / 2;
    bool larger = cause_of(state, resource) == HR_CAUSE_NEIGHBOURS &&
                  state->cached.own[resource].enough > 2 * warning->enough;
    return (sooner || larger) && state->t_sec >= REWARN_AGE * warning->since_sec + EARLY_SEC;
}

static bool is_near_ceiling(const struct job_state *state, enum hr_resource resource) {
    return (resource == HR_TIME || state->t_sec > 2 * EARLY_SEC) &&
           state->highest[resource] >= NEAR_CEILING_SHARE * hr_limits_ceiling(&state->limits, resource);
}

static bool is_alarming(const struct warning_state *warning, const struct job_state *state,
                        enum hr_resource resource, const struct hr_risk *risk) {
    enum hr_cause cause = cause_of(state, resource);
    if (warning->count >= MAX_WARNINGS || (cause == HR_CAUSE_NEED && !is_near_ceiling(state, resource)))
        return false;
    if (warning->active && !is_much_worse(warning, state, resource, risk))
        return false;
    if ((cause == HR_CAUSE_NEIGHBOURS && is_early(state)) || (warning->count > 0 && !warning->active))
        return risk->chance >= EARLY_WARN_CHANCE;
    if (cause != HR_CAUSE_NEIGHBOURS && resource != HR_TIME)
        return risk->chance >= OWN_GROWTH_WARN_CHANCE;
    return risk->chance >= (state->curve.count ? WARN_CHANCE : START_WARN_CHANCE);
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
    if (risk.chance >= START_WARN_CHANCE && is_alarming(warning, state, resource, &risk))
        *warning = (struct warning_state){true, warning->count + 1, state->t_sec, risk.at_sec, enough};
    else if (warning->active && risk.chance < WITHDRAW_CHANCE)
        warning->active = false;
    else
        return;
    double ceiling = hr_limits_ceiling(&state->limits, resource);
    decision->changes[decision->change_count++] = (struct hr_change){
        .action = warning->active ? HR_WARN : HR_WITHDRAW,
        .resource = resource,
        .cause = cause_of(state, resource),
        .from = ceiling,
        .to = warning->active ? greater(ENOUGH_MARGIN * enough, LEAST_RAISE * ceiling) : ceiling,
        .expected = resource != HR_TIME && cause_of(state, resource) == HR_CAUSE_NEED
                        ? state->highest[resource]
                        : hr_forecast_range(forecast, resource).p50,
        .at_sec = risk.at_sec,
        .chance = risk.chance,
    };
}
