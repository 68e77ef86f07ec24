/* What a job is entitled to: memory ahead of its need, time before it runs out, and CPUs while they help. */
#include "decide/tracker.h"
#include "model/tuning.h"

static double within(double value, double ceiling) {
    return ceiling > 0 ? lesser(value, ceiling) : value;
}

static double whole_mebibytes(double bytes) {
    return ceil(bytes / MEBIBYTE) * MEBIBYTE;
}

struct grant_state hr_grants_initial(const struct hr_limits *limits) {
    struct grant_state grants = {0};
    const double defaults[HR_RESOURCE_COUNT] = {[HR_MEMORY] = DEFAULT_GRANT_BYTES};
    for (enum hr_resource resource = 0; resource < HR_RESOURCE_COUNT; resource++) {
        double request = hr_limits_request(limits, resource);
        hr_grant_set(
            &grants.grant, resource,
            within(request != 0 ? request : defaults[resource], hr_limits_ceiling(limits, resource)));
    }
    return grants;
}

static void foresee(struct grant_state *grants, const struct job_state *state, double reaction_sec) {
    struct guess rises[MIXTURE_MAX_GUESSES + 1], levels[MIXTURE_MAX_GUESSES + 1];
    size_t count = 1;
    rises[0] = levels[0] = (struct guess){.weight = state->matches.novelty};
    double t_sec = state->t_sec, reach_sec = STRETCH_SHARE * t_sec + reaction_sec;
    for (size_t i = 0; i < state->matches.count; i++) {
        const struct match *match = &state->matches.best[i];
        const struct curve *curve = &match->neighbour->run->curve;
        if (curve->count == 0 || (match->neighbour->closeness == UNRELATED && state->curve.count > 0))
            continue;
        double from_sec = (t_sec - STRETCH_SHARE * t_sec) * match->pace,
               to_sec = (t_sec + reach_sec) * match->pace;
        double rise = hr_curve_sharpest_rise(curve, from_sec, to_sec, reaction_sec);
        double level = match->scale * hr_curve_highest(curve, t_sec * match->pace, to_sec);
        /* A rise that the job has already made is not ahead of it. */
        rise = lesser(rise * match->scale,
                      greater(level - lesser(state->highest[HR_MEMORY], match->high_bytes), 0));
        rises[count] = (struct guess){.centre = rise, .weight = match->surviving_weight};
        levels[count] = (struct guess){.centre = level, .weight = rises[count].weight};
        count++;
    }
    grants->memory.rise_bytes = hr_guesses_quantile(rises, count, FORESEEN_SHARE);
    grants->memory.level_bytes = hr_guesses_quantile(levels, count, FORESEEN_SHARE);
    grants->memory.reaction_sec = reaction_sec;
    grants->memory.foreseen_count = state->forecast_count;
}

struct memory_demand {
    double bytes;
    enum hr_cause cause;
};

/* The most that the job may need before the next chance to react. */
static struct memory_demand demand_of(struct grant_state *grants, const struct job_state *state) {
    struct memory_state *memory = &grants->memory;
    double reaction_sec = greater(state->gap_sec, LEAST_REACTION_SEC), t_sec = state->t_sec;
    if (memory->foreseen_count != state->forecast_count || reaction_sec > 2 * memory->reaction_sec)
        foresee(grants, state, reaction_sec);
    if (state->curve.count == 0)
        return (struct memory_demand){memory->level_bytes, HR_CAUSE_NEIGHBOURS};
    double unused_sec = greater(REST_SEC, STRETCH_SHARE * t_sec);
    double used = greater(hr_curve_highest(&state->curve, t_sec - unused_sec, t_sec), state->need_bytes);
    double own_rise = hr_curve_sharpest_rise(&state->curve, t_sec - reaction_sec - STRETCH_SHARE * t_sec,
                                             t_sec, reaction_sec);
    own_rise = lesser(OWN_RISE_SHARE * own_rise, used / 2);
    own_rise = greater(own_rise, MARGIN * (1 - state->cached.related_share) * used);
    double foreseen =
        greater(used, lesser(memory->level_bytes, state->highest[HR_MEMORY])) + memory->rise_bytes;
    if (foreseen > used + own_rise)
        return (struct memory_demand){foreseen, HR_CAUSE_NEIGHBOURS};
    return (struct memory_demand){
        used + own_rise, state->cached.own[HR_MEMORY].trend.span_sec > 0 ? HR_CAUSE_TREND : HR_CAUSE_NEED};
}

static void change_memory(struct grant_state *grants, const struct job_state *state, double bytes,
                          const struct memory_demand *demand, struct hr_decision *decision) {
    uint64_t from = grants->grant.memory_bytes;
    uint64_t to =
        bytes_of(within(greater(whole_mebibytes(bytes), state->need_bytes), state->limits.ceiling_bytes));
    if (to == from)
        return;
    struct memory_state *memory = &grants->memory;
    bool ahead = to > from && demand->cause != HR_CAUSE_NEED;
    decision->changes[decision->change_count++] = (struct hr_change){
        .action = to > from ? HR_RAISE : HR_LOWER,
        .resource = HR_MEMORY,
        .cause = to > from ? demand->cause : HR_CAUSE_UNUSED,
        .from = from,
        .to = to,
        .expected = demand->cause == HR_CAUSE_NEED && to > from ? state->need_bytes : demand->bytes,
        .at_sec = ahead ? (1 + (demand->cause == HR_CAUSE_NEIGHBOURS) * STRETCH_SHARE) * state->t_sec +
                              memory->reaction_sec
                        : 0,
    };
    memory->changed_sec = state->t_sec;
    grants->grant.memory_bytes = to;
}

/* A second raise within one reaction time shows that small steps will not keep up. */
static bool is_outrunning_grants(const struct grant_state *grants, const struct job_state *state) {
    return state->t_sec < grants->memory.changed_sec + LEAST_REACTION_SEC;
}

/* The highest peak among the nearest completed runs of the job's kind, at the job's size; else 0. */
static double usual_peak(const struct neighbours *neighbours) {
    double peak = 0;
    for (size_t i = 0; i < neighbours->count && i < LEAST_RUNS; i++) {
        const struct neighbour *neighbour = &neighbours->all[i];
        if (is_completed_of_kind(neighbour))
            peak = greater(neighbour_outcome(neighbour, HR_MEMORY), peak);
    }
    return peak;
}

/* Doubling stops a little past the peak of the job's kind, until the job itself passes that. */
static double doubled_bytes(const struct grant_state *grants, const struct job_state *state, double ample) {
    double doubled = RAISE_FACTOR * grants->grant.memory_bytes,
           peak = (1 + MARGIN) * usual_peak(&state->neighbours);
    return greater(ample, state->need_bytes < peak ? lesser(doubled, peak + HELPER_BYTES) : doubled);
}

static void grant_memory(struct grant_state *grants, const struct job_state *state, bool held,
                         struct hr_decision *decision) {
    if (state->curve.count == 0 && state->limits.request_bytes && !held)
        return;
    struct memory_demand demand = demand_of(grants, state);
    double grant = grants->grant.memory_bytes;
    double least = demand.bytes * (1 + GRANT_MARGIN) + NOISE_BYTES;
    double ample = least * (1 + GRANT_MARGIN) + HELPER_BYTES;
    bool rested = state->t_sec >= grants->memory.changed_sec + REST_SEC;
    if (held) {
        demand.cause = HR_CAUSE_NEED;
        change_memory(grants, state, greater(ample, RAISE_FACTOR * greater(grant, state->need_bytes)),
                      &demand, decision);
    } else if (grant < least && demand.cause != HR_CAUSE_NEIGHBOURS && is_outrunning_grants(grants, state)) {
        change_memory(grants, state, doubled_bytes(grants, state, ample), &demand, decision);
    } else if (grant < least || (rested && grant > (1 + REFRESH_SHARE) * ample + PROGRAM_BYTES)) {
        change_memory(grants, state, ample, &demand, decision);
    } else if (state->limits.ceiling_bytes && grant > state->limits.ceiling_bytes) {
        change_memory(grants, state, grant, &demand, decision);
    }
}

static void grant_time(struct grant_state *grants, const struct job_state *state,
                       const struct hr_forecast *forecast, struct hr_decision *decision) {
    double grant = grants->grant.time_sec;
    bool running_out = state->t_sec + greater(MARGIN * grant, state->gap_sec) >= grant;
    bool informed = forecast->similar_runs > 0 && state->cached.related_share > LIKELY_CHANCE;
    bool foreseen = informed && state->t_sec > LEAST_REACTION_SEC && forecast->runtime_sec.p10 > grant;
    if (grant <= 0 || !(running_out || foreseen))
        return;
    double to = greater(2 * greater(grant, state->t_sec), grant + REST_SEC);
    if (informed)
        to = greater((1 + MARGIN) * forecast->runtime_sec.p90, (to + 3 * grant) / 4);
    to = within(to, state->limits.ceiling_sec);
    if (to <= grant)
        return;
    decision->changes[decision->change_count++] =
        (struct hr_change){HR_RAISE,
                           HR_TIME,
                           foreseen ? HR_CAUSE_NEIGHBOURS : HR_CAUSE_NEED,
                           grant,
                           to,
                           .expected = forecast->runtime_sec.p50,
                           .at_sec = grant,
                           .chance = foreseen ? 0.9 : 0};
    grants->grant.time_sec = to;
}

static void grant_cpus(struct grant_state *grants, const struct job_state *state,
                       const struct hr_forecast *forecast, double throttled_share,
                       struct hr_decision *decision) {
    double grant = grants->grant.cpus, to = within(2 * grant, state->limits.ceiling_cpus);
    grants->throttled_sec = throttled_share >= THROTTLED_SHARE ? grants->throttled_sec + state->gap_sec : 0;
    if (to <= grant || grants->throttled_sec < SETTLING_SEC ||
        forecast->runtime_sec.p50 - state->t_sec < START_UP_SEC)
        return;
    decision->changes[decision->change_count++] = (struct hr_change){
        HR_RAISE, HR_CPU, HR_CAUSE_THROTTLED, grant, to, .expected = to, .at_sec = forecast->runtime_sec.p50};
    grants->grant.cpus = to;
    grants->throttled_sec = 0;
}

void hr_grants_decide(struct grant_state *grants, const struct job_state *state,
                      const struct hr_forecast *forecast, struct hr_pressure pressure,
                      struct hr_decision *decision) {
    grant_memory(grants, state, pressure.held, decision);
    grant_time(grants, state, forecast, decision);
    grant_cpus(grants, state, forecast, pressure.throttled_share, decision);
    decision->grant = grants->grant;
}
