/* When a risk is worth a warning: once, again only if it gets much worse, and withdrawn if it passes. */
#include "model/numbers.h"
#include "tracker.h"

/* A running job is judged again and again, and any one of those times can raise a false alarm, so the bar is
 * higher than for the single judgement before the start. */
static const double START_WARN_CHANCE = 0.5;
static const double WARN_CHANCE = 0.8;
/* With no runs to go by, no more evidence is coming than the job's own growth. */
static const double OWN_GROWTH_WARN_CHANCE = 0.72;
/* Before the curve has had time to tell one behaviour from another, only a near certainty will do. So too for
 * a warning that was once withdrawn. */
static const double EARLY_WARN_CHANCE = 0.88;
static const double EARLY_SEC = 0.7;
static const double WITHDRAW_CHANCE = 0.25;
/* Age or need alone is a warning only this near the ceiling. */
static const double NEAR_CEILING_SHARE = 0.8;
enum { MAX_WARNINGS = 4 };

static enum hr_cause cause_of(const struct hr_tracker *tracker, enum outcome outcome) {
    bool has_trend = outcome == PEAK && tracker->standing.trend.span_sec > 0;
    bool outgrown = has_trend && tracker->kin.completed_count > 0 && tracker->matches.familiar_share == 0;
    if (tracker->standing.related_share > 0.5 && !outgrown)
        return HR_CAUSE_NEIGHBOURS;
    return has_trend ? HR_CAUSE_TREND : HR_CAUSE_NEED;
}

/* Whether the curve is about to say more, going by how soon the likeliest run was first sampled. */
static bool is_early(const struct hr_tracker *tracker) {
    if (tracker->curve.count > 0 || tracker->kin.count == 0)
        return tracker->t_sec < EARLY_SEC;
    const struct curve *curve = &tracker->kin.relatives[0].run->curve;
    return curve->count > 0 && curve->points[0].t_sec < EARLY_SEC;
}

/* It is much worse if the ceiling will come in half the time, or similar runs need twice what was advised. */
static bool is_much_worse(const struct hr_tracker *tracker, enum outcome outcome,
                          const struct hr_risk *risk) {
    const struct warning_state *state = &tracker->warnings[outcome];
    bool sooner =
        risk->at_sec > 0 && risk->at_sec - state->since_sec < (state->at_sec - state->since_sec) / 2;
    bool larger = cause_of(tracker, outcome) == HR_CAUSE_NEIGHBOURS &&
                  tracker->standing.enough[outcome] > 2 * state->enough;
    return (sooner || larger) && tracker->t_sec >= 1.5 * state->since_sec + EARLY_SEC;
}

static bool is_near_ceiling(const struct hr_tracker *tracker, enum outcome outcome) {
    if (outcome == RUNTIME)
        return tracker->t_sec >= NEAR_CEILING_SHARE * tracker->limits.ceiling_sec;
    return tracker->t_sec > 2 * EARLY_SEC &&
           tracker->high_bytes >= NEAR_CEILING_SHARE * tracker->limits.ceiling_bytes;
}

static bool is_alarming(const struct hr_tracker *tracker, enum outcome outcome, const struct hr_risk *risk) {
    const struct warning_state *state = &tracker->warnings[outcome];
    enum hr_cause cause = cause_of(tracker, outcome);
    if (state->count >= MAX_WARNINGS || (cause == HR_CAUSE_NEED && !is_near_ceiling(tracker, outcome)))
        return false;
    if (state->active && !is_much_worse(tracker, outcome, risk))
        return false;
    if ((cause == HR_CAUSE_NEIGHBOURS && is_early(tracker)) || (state->count > 0 && !state->active))
        return risk->chance >= EARLY_WARN_CHANCE;
    if (cause != HR_CAUSE_NEIGHBOURS && outcome == PEAK)
        return risk->chance >= OWN_GROWTH_WARN_CHANCE;
    return risk->chance >= (tracker->curve.count ? WARN_CHANCE : START_WARN_CHANCE);
}

void hr_warn(struct hr_tracker *tracker, const struct hr_forecast *forecast, enum outcome outcome,
             struct hr_decision *decision) {
    struct warning_state *state = &tracker->warnings[outcome];
    bool is_memory = outcome == PEAK;
    const struct hr_risk *risk = is_memory ? &forecast->memory_risk : &forecast->time_risk;
    double ceiling = is_memory ? tracker->limits.ceiling_bytes : tracker->limits.ceiling_sec;
    enum hr_action action = HR_WARN;
    if (is_alarming(tracker, outcome, risk)) {
        *state = (struct warning_state){true, state->count + 1, tracker->t_sec, risk->at_sec,
                                        tracker->standing.enough[outcome]};
    } else if (state->active && risk->chance < WITHDRAW_CHANCE) {
        state->active = false;
        action = HR_WITHDRAW;
    } else {
        return;
    }
    decision->changes[decision->change_count++] = (struct hr_change){
        .action = action,
        .resource = is_memory ? HR_MEMORY : HR_TIME,
        .cause = cause_of(tracker, outcome),
        .from = ceiling,
        .to = action == HR_WARN ? greater(1.1 * tracker->standing.enough[outcome], 1.25 * ceiling) : ceiling,
        .expected = is_memory ? forecast->peak_bytes.p50 : forecast->runtime_sec.p50,
        .at_sec = risk->at_sec,
        .chance = risk->chance,
    };
}
