/* What a job is entitled to: memory ahead of its need, time before it runs out, and CPUs while they help. */
#include "model/numbers.h"
#include "tracker.h"

static const double DEFAULT_GRANT_BYTES = 128 * MEBIBYTE;

/* The grant stays this far above the need foreseen. A raise goes further, so that raises are few. */
static const double MARGIN_SHARE = 0.01;
static const double MARGIN_BYTES = 8 * MEBIBYTE;
static const double RAISE_SHARE = 0.02;
static const double RAISE_BYTES = 16 * MEBIBYTE;
static const double HELD_FACTOR = 2;
static const double NOVEL_MARGIN = 0.1;
enum { FAMILIAR_RUNS = 8 };

/* Growth slower than a reaction can be followed as it comes. Only what is faster must be granted ahead. */
static const double LEAST_REACTION_SEC = 0.5;
static const double OWN_RISE_FACTOR = 0.5;
static const double OWN_RISE_MEMORY = 4;
/* The matches' next stretch reaches this share of the job's age either way, as their timing is not its own.
 */
static const double STRETCH_SHARE = 0.1;
static const double FORESEEN_SHARE = 0.8;

/* Memory is unused once it has not been needed for this long, and is worth taking back above this ratio. */
static const double UNUSED_SEC = 3;
static const double UNUSED_AGE_SHARE = 0.2;
static const double REST_AGE_SHARE = 0.02;
static const double LOWER_RATIO = 1.08;
static const double LOWER_BYTES = 32 * MEBIBYTE;

static const double LEAST_EXTENSION_SEC = 2;

static const double THROTTLED_SHARE = 0.25;
static const double THROTTLED_SEC = 0.3;
static const double WORTH_CPUS_SEC = 1;

static double within(double value, double ceiling) {
    return ceiling > 0 ? lesser(value, ceiling) : value;
}

static double whole_mebibytes(double bytes) {
    return ceil(bytes / MEBIBYTE) * MEBIBYTE;
}

struct hr_grant hr_grant_initial(const struct hr_limits *limits) {
    double bytes = limits->request_bytes ? limits->request_bytes : DEFAULT_GRANT_BYTES;
    return (struct hr_grant){bytes_of(within(bytes, limits->ceiling_bytes)),
                             within(limits->request_sec, limits->ceiling_sec),
                             within(limits->request_cpus, limits->ceiling_cpus)};
}

static void foresee(struct hr_tracker *tracker, double reaction_sec) {
    struct guess rises[MIXTURE_MAX_GUESSES + 1], levels[MIXTURE_MAX_GUESSES + 1];
    size_t count = 1;
    rises[0] = levels[0] = (struct guess){.weight = tracker->matches.novelty};
    double t_sec = tracker->t_sec, reach_sec = STRETCH_SHARE * t_sec + reaction_sec;
    for (size_t i = 0; i < tracker->matches.count; i++) {
        const struct match *match = &tracker->matches.best[i];
        const struct curve *curve = &match->relative->run->curve;
        if (curve->count == 0 || (match->relative->kinship == KIN_UNRELATED && tracker->curve.count > 0))
            continue;
        double from_sec = (t_sec - STRETCH_SHARE * t_sec) * match->pace,
               to_sec = (t_sec + reach_sec) * match->pace;
        double rise = hr_curve_sharpest_rise(curve, from_sec, to_sec, reaction_sec);
        double level = match->scale * hr_curve_highest(curve, t_sec * match->pace, to_sec);
        /* A rise that the job has already made is not ahead of it. */
        rise =
            lesser(rise * match->scale, greater(level - lesser(tracker->high_bytes, match->high_bytes), 0));
        rises[count] = (struct guess){.centre = rise, .weight = match->surviving_weight};
        levels[count] = (struct guess){.centre = level, .weight = rises[count].weight};
        count++;
    }
    tracker->memory.rise_bytes = hr_guesses_quantile(rises, count, FORESEEN_SHARE);
    tracker->memory.level_bytes = hr_guesses_quantile(levels, count, FORESEEN_SHARE);
    tracker->memory.reaction_sec = reaction_sec;
    tracker->memory.foreseen = true;
}

struct demand {
    double bytes;
    enum hr_cause cause;
};

/* The most that the job may need before the next chance to react. */
static struct demand demand_of(struct hr_tracker *tracker) {
    struct memory_state *memory = &tracker->memory;
    double reaction_sec = greater(tracker->gap_sec, LEAST_REACTION_SEC), t_sec = tracker->t_sec;
    if (!memory->foreseen || reaction_sec > 2 * memory->reaction_sec)
        foresee(tracker, reaction_sec);
    if (tracker->curve.count == 0)
        return (struct demand){memory->level_bytes, HR_CAUSE_NEIGHBOURS};
    double unused_sec = memory->patience * greater(UNUSED_SEC, UNUSED_AGE_SHARE * t_sec);
    double used = greater(hr_curve_highest(&tracker->curve, t_sec - unused_sec, t_sec), tracker->need_bytes);
    double own_rise =
        hr_curve_sharpest_rise(&tracker->curve, t_sec - OWN_RISE_MEMORY * reaction_sec, t_sec, reaction_sec);
    own_rise = lesser(OWN_RISE_FACTOR * own_rise, used / 2);
    own_rise = greater(own_rise, NOVEL_MARGIN * (1 - tracker->standing.related_share) * used);
    double foreseen = greater(used, lesser(memory->level_bytes, tracker->high_bytes)) + memory->rise_bytes;
    if (foreseen > used + own_rise)
        return (struct demand){foreseen, HR_CAUSE_NEIGHBOURS};
    return (struct demand){used + own_rise,
                           tracker->standing.trend.span_sec > 0 ? HR_CAUSE_TREND : HR_CAUSE_NEED};
}

static void change_memory(struct hr_tracker *tracker, double bytes, const struct demand *demand,
                          struct hr_decision *decision) {
    uint64_t from = tracker->grant.memory_bytes;
    uint64_t to =
        bytes_of(within(greater(whole_mebibytes(bytes), tracker->need_bytes), tracker->limits.ceiling_bytes));
    if (to == from)
        return;
    struct memory_state *memory = &tracker->memory;
    bool ahead = to > from && demand->cause != HR_CAUSE_NEED;
    decision->changes[decision->change_count++] = (struct hr_change){
        .action = to > from ? HR_RAISE : HR_LOWER,
        .resource = HR_MEMORY,
        .cause = to > from ? demand->cause : HR_CAUSE_UNUSED,
        .from = from,
        .to = to,
        .expected = demand->cause == HR_CAUSE_NEED && to > from ? tracker->need_bytes : demand->bytes,
        .at_sec = ahead ? (1 + (demand->cause == HR_CAUSE_NEIGHBOURS) * STRETCH_SHARE) * tracker->t_sec +
                              memory->reaction_sec
                        : 0,
    };
    /* A job that comes back to a level that it had left is likely to do so again. */
    if (tracker->need_bytes > from && tracker->need_bytes < memory->lowered_bytes)
        memory->patience = lesser(2 * memory->patience, 4);
    memory->lowered_bytes = to < from ? from : 0;
    memory->changed_sec = tracker->t_sec;
    tracker->grant.memory_bytes = to;
}

/* A second raise within one reaction time shows that small steps will not keep up. */
static bool is_racing(const struct hr_tracker *tracker) {
    return tracker->t_sec < tracker->memory.changed_sec + LEAST_REACTION_SEC;
}

/* The highest peak among the nearest completed runs of the job's kind, at the job's size; else 0. */
static double familiar_peak(const struct kin *kin) {
    double peak = 0;
    for (size_t i = 0; i < kin->count && i < FAMILIAR_RUNS; i++) {
        const struct relative *relative = &kin->relatives[i];
        if (relative->kinship == KIN_SAME && relative->run->status == HR_COMPLETED)
            peak = greater(hr_relative_outcome(relative, PEAK), peak);
    }
    return peak;
}

/* Doubling keeps ahead of a race, but stops a little past its kind's peak until the job itself passes that.
 */
static double racing_bytes(const struct hr_tracker *tracker, double ample) {
    double doubled = HELD_FACTOR * tracker->grant.memory_bytes,
           peak = (1 + NOVEL_MARGIN) * familiar_peak(&tracker->kin);
    return greater(ample, tracker->need_bytes < peak ? lesser(doubled, peak + RAISE_BYTES) : doubled);
}

void hr_grant_memory(struct hr_tracker *tracker, bool held, struct hr_decision *decision) {
    if (tracker->curve.count == 0 && tracker->limits.request_bytes && !held)
        return;
    struct demand demand = demand_of(tracker);
    double grant = tracker->grant.memory_bytes;
    double least = demand.bytes * (1 + MARGIN_SHARE) + MARGIN_BYTES;
    double ample = least * (1 + RAISE_SHARE) + RAISE_BYTES;
    double rest_sec = tracker->memory.patience * greater(UNUSED_SEC, REST_AGE_SHARE * tracker->t_sec);
    bool rested = tracker->t_sec >= tracker->memory.changed_sec + rest_sec;
    if (held) {
        demand.cause = HR_CAUSE_NEED;
        change_memory(tracker, greater(ample, HELD_FACTOR * greater(grant, tracker->need_bytes)), &demand,
                      decision);
    } else if (grant < least && demand.cause != HR_CAUSE_NEIGHBOURS && is_racing(tracker)) {
        change_memory(tracker, racing_bytes(tracker, ample), &demand, decision);
    } else if (grant < least || (rested && grant > LOWER_RATIO * ample + LOWER_BYTES)) {
        change_memory(tracker, ample, &demand, decision);
    } else if (tracker->limits.ceiling_bytes && grant > tracker->limits.ceiling_bytes) {
        change_memory(tracker, grant, &demand, decision);
    }
}

void hr_grant_time(struct hr_tracker *tracker, const struct hr_forecast *forecast,
                   struct hr_decision *decision) {
    double grant = tracker->grant.time_sec;
    bool running_out = tracker->t_sec + greater(0.1 * grant, tracker->gap_sec) >= grant;
    bool informed = forecast->similar_runs > 0 && tracker->standing.related_share > 0.5;
    bool foreseen = informed && tracker->t_sec > LEAST_REACTION_SEC && forecast->runtime_sec.p10 > grant;
    if (grant <= 0 || !(running_out || foreseen))
        return;
    double to = greater(2 * greater(grant, tracker->t_sec), grant + LEAST_EXTENSION_SEC);
    if (informed)
        to = greater(1.05 * forecast->runtime_sec.p90, (to + 3 * grant) / 4);
    to = within(to, tracker->limits.ceiling_sec);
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
    tracker->grant.time_sec = to;
}

void hr_grant_cpus(struct hr_tracker *tracker, const struct hr_forecast *forecast, double throttled_share,
                   struct hr_decision *decision) {
    double grant = tracker->grant.cpus, to = within(2 * grant, tracker->limits.ceiling_cpus);
    tracker->throttled_sec =
        throttled_share >= THROTTLED_SHARE ? tracker->throttled_sec + tracker->gap_sec : 0;
    if (to <= grant || tracker->throttled_sec < THROTTLED_SEC ||
        forecast->runtime_sec.p50 - tracker->t_sec < WORTH_CPUS_SEC)
        return;
    decision->changes[decision->change_count++] = (struct hr_change){
        HR_RAISE, HR_CPU, HR_CAUSE_THROTTLED, grant, to, .expected = to, .at_sec = forecast->runtime_sec.p50};
    tracker->grant.cpus = to;
    tracker->throttled_sec = 0;
}
