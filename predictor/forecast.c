/* From matches to ranges and risks. */
#include "model/numbers.h"
#include "scaling.h"
#include "tracker.h"

/* A forecast stands until the job is this much older or larger. */
static const double STANDS_FOR_AGE = 1.07;
static const double STANDS_FOR_GROWTH = 1.05;
/* New runs are looked at once they are this share of those known, or the job is this much older. */
static const double NEWS_SHARE = 0.2;
static const double NEWS_AGE = 1.3;

/* How strongly the share of recent p90s that were passed moves the next one. */
static const double CALIBRATION_GAIN = 4;

static struct hr_range range_of(const struct mixture *mixture, double miss_rate) {
    if (mixture->count == 0)
        return (struct hr_range){0};
    double tail = clamp(0.1 * exp(CALIBRATION_GAIN * (0.1 - miss_rate)), 0.02, 0.2);
    return (struct hr_range){exp(hr_mixture_quantile(mixture, 0.1)), exp(hr_mixture_quantile(mixture, 0.5)),
                             exp(hr_mixture_quantile(mixture, 1 - tail))};
}

static struct hr_range cores_range(const struct hr_tracker *tracker) {
    struct guess guesses[MIXTURE_MAX_GUESSES + 1];
    size_t count = 0;
    double share = tracker->kin.parallel_share, cpus = tracker->job.cpus;
    for (size_t i = 0; i < tracker->matches.count; i++) {
        const struct match *match = &tracker->matches.best[i];
        const struct known *run = match->relative->run;
        if (isnan(run->cores) || match->relative->kinship != KIN_SAME)
            continue;
        double cores = run->cores;
        if (!match->relative->same_cpus && cpus > 0 && !isnan(share + run->traits.log_cpus))
            cores =
                lesser(cores * hr_speedup(share, cpus) / hr_speedup(share, exp(run->traits.log_cpus)), cpus);
        guesses[count++] = (struct guess){.centre = cores, .weight = match->weight};
    }
    if (tracker->curve.has_cpu && tracker->t_sec > 0)
        guesses[count++] =
            (struct guess){.centre = tracker->points[tracker->curve.count - 1].cpu_sec / tracker->t_sec,
                           .weight = tracker->matches.novelty};
    if (count == 0)
        return (struct hr_range){0};
    return (struct hr_range){hr_guesses_quantile(guesses, count, 0.1),
                             hr_guesses_quantile(guesses, count, 0.5),
                             hr_guesses_quantile(guesses, count, 0.9)};
}

/* When the matches that passed the ceiling did so, or else when the job's own trend would. */
static double time_of_memory_ceiling(const struct hr_tracker *tracker) {
    struct guess guesses[MIXTURE_MAX_GUESSES + 1];
    size_t count = 0;
    double ceiling = tracker->limits.ceiling_bytes, rate = tracker->standing.trend.bytes_per_sec;
    for (size_t i = 0; i < tracker->matches.count; i++) {
        const struct match *match = &tracker->matches.best[i];
        const struct known *run = match->relative->run;
        double at_sec = run->curve.count ? hr_curve_time_of_need(&run->curve, ceiling / match->scale) : -1;
        /* A run that a lower ceiling killed would have taken longer to reach this one. */
        if (at_sec < 0 && run->status == HR_OOM)
            at_sec = run->runtime_sec * greater(ceiling / match->scale / exp(run->log_outcome[PEAK]), 1);
        if (at_sec >= 0 && match->relative->kinship != KIN_UNRELATED)
            guesses[count++] = (struct guess){.centre = at_sec / match->pace, .weight = match->weight};
    }
    if (rate > 0)
        guesses[count++] = (struct guess){.centre = tracker->t_sec + (ceiling - tracker->high_bytes) / rate,
                                          .weight = tracker->matches.novelty};
    return count ? greater(hr_guesses_quantile(guesses, count, 0.5), tracker->t_sec) : 0;
}

static struct hr_risk risk_of(struct hr_tracker *tracker, const struct mixture *mixture, enum outcome outcome,
                              double ceiling) {
    if (mixture->count == 0)
        return (struct hr_risk){0};
    struct hr_risk risk = {hr_mixture_chance_above(mixture, log(ceiling)), ceiling};
    if (outcome == PEAK) {
        risk.chance = tracker->high_bytes > ceiling ? 1 : risk.chance;
        risk.at_sec = time_of_memory_ceiling(tracker);
    }
    /* Enough for most of the outcomes that pass the ceiling. */
    if (risk.chance >= 0.5)
        tracker->standing.enough[outcome] = exp(hr_mixture_quantile(mixture, 1 - 0.3 * risk.chance));
    return risk;
}

static double weight_within(const struct matches *matches, enum kinship farthest) {
    double weight = 0;
    for (size_t i = 0; i < matches->count; i++)
        weight += matches->best[i].relative->kinship <= farthest ? matches->best[i].surviving_weight : 0;
    return weight;
}

/* The least that the job's kind came to, where none of it completed; else 0. */
static double least_bound(const struct kin *kin, enum outcome outcome) {
    double least = INFINITY;
    for (size_t i = 0; kin->completed_count == 0 && i < kin->count; i++) {
        const struct relative *relative = &kin->relatives[i];
        if (relative->kinship == KIN_SAME && !isnan(relative->run->log_outcome[outcome]))
            least = lesser(least, hr_relative_outcome(relative, outcome));
    }
    return isinf(least) ? 0 : least;
}

static void forecast_outcome(struct hr_tracker *tracker, enum outcome outcome, double ceiling,
                             struct hr_range *range, struct hr_risk *risk) {
    struct mixture mixture;
    hr_guess_outcome(&mixture, tracker, outcome, KIN_UNRELATED);
    *range =
        range_of(&mixture, (tracker->informed ? tracker->kin.later_miss : tracker->kin.first_miss)[outcome]);
    range->p10 = clamp(least_bound(&tracker->kin, outcome), range->p10, range->p50);
    if (!(ceiling > 0))
        return;
    /* Unrelated jobs may shape a range, but they are no ground for alarm. Nor is a like name, until curves
     * agree. */
    enum kinship farthest = tracker->curve.count ? KIN_FAMILY : KIN_SAME;
    if (weight_within(&tracker->matches, farthest) < 0.999 * weight_within(&tracker->matches, KIN_UNRELATED))
        hr_guess_outcome(&mixture, tracker, outcome, farthest);
    *risk = risk_of(tracker, &mixture, outcome, ceiling);
}

static void forecast_in_full(struct hr_tracker *tracker) {
    const struct kin *kin = &tracker->kin;
    hr_matches_find(&tracker->matches, kin, &tracker->curve);
    double related = weight_within(&tracker->matches, KIN_FAMILY);
    tracker->standing = (struct standing){
        true,
        tracker->t_sec,
        tracker->high_bytes,
        .forecast = {.similar_runs = kin->similar_count,
                     .cpu_cores = cores_range(tracker),
                     .beyond = kin->beyond,
                     .completed_runs = kin->completed_count,
                     .knows_parallel_share = !isnan(kin->parallel_share)},
        .trend = hr_trend_of(&tracker->curve),
        .related_share = related > 0 ? related / (related + tracker->matches.novelty) : 0,
    };
    tracker->memory.foreseen = false;
    struct hr_forecast *forecast = &tracker->standing.forecast;
    forecast_outcome(tracker, RUNTIME, tracker->limits.ceiling_sec, &forecast->runtime_sec,
                     &forecast->time_risk);
    forecast_outcome(tracker, PEAK, tracker->limits.ceiling_bytes, &forecast->peak_bytes,
                     &forecast->memory_risk);
}

static bool has_news(const struct hr_tracker *tracker) {
    uint64_t news = tracker->predictor->lessons - tracker->lessons;
    return news > 0 &&
           (news >= NEWS_SHARE * tracker->kin.count || tracker->t_sec >= NEWS_AGE * tracker->gathered_sec);
}

void hr_forecast_refresh(struct hr_tracker *tracker) {
    const struct standing *standing = &tracker->standing;
    if (has_news(tracker)) {
        hr_kin_gather(&tracker->kin, tracker->predictor, &tracker->traits, tracker->job.id);
        tracker->lessons = tracker->predictor->lessons;
        tracker->gathered_sec = tracker->t_sec;
    } else if (standing->valid && tracker->t_sec <= STANDS_FOR_AGE * standing->t_sec &&
               tracker->high_bytes <= STANDS_FOR_GROWTH * standing->high_bytes) {
        return;
    }
    forecast_in_full(tracker);
}
