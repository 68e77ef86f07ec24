/* From matches to ranges and risks. */
#include "numbers.h"
#include "scaling.h"
#include "tracker.h"

/* A forecast stands until the job is this much older or larger. */
static const double STANDS_FOR_AGE = 1.07;
static const double STANDS_FOR_GROWTH = 1.05;
/* New runs are looked at once they are this share of those known, or the job is this much older. */
static const double NEWS_SHARE = 0.2;
static const double NEWS_AGE = 1.3;

/* A job like no other is expected to last about as long again, and steady growth several times as long. */
static const double NOVEL_TIME_EXCESS = 0.4;
static const double NOVEL_TIME_WIDTH = 0.7;
static const double TREND_SPANS = 6;
static const double TREND_WIDTH = 0.3;
static const double NOVEL_GROWTH = 1.5;
static const double NOVEL_GROWTH_CAP = 0.3;
static const double NOVEL_GROWTH_WIDTH = 1;
static const double LATE_SHARE = 0.6;
static const double STILL_GROWING_FACTOR = 4;
static const double NOVEL_PEAK_WIDTH = 0.08;

/* How far past a lower bound, in logarithms, an outcome is guessed to lie when no run shows it. */
static const double KILLED_EXCESS = 0.4;
static const double OUTGROWN = 1.4;
static const double PASSED_BOUND = 1.05;
static const double KILLED_OWN_SHARE = 0.2;
static const double RUNNING_OWN_SHARE = 0.8;
static const double UNFINISHED_PEAK_OWN_SHARE = 0.05;
static const double UNFINISHED_OWN_SHARE = 0.005;
static const double UNFINISHED_TIME_EXCESS = 0.5;
static const double UNFINISHED_PEAK_EXCESS = 0.05;

static const double PEAK_WIDTH = 0.7;
static const double GROWTH_WIDTH = 0.1;
static const double LEAST_PEAK_WIDTH = 0.003;
static const double SETTLED_GROWTH = 0.1;
static const double UNRELATED_PEAK_WIDTH = 0.5;
static const double LEVEL_CARRY = 1;

/* How strongly the share of recent p90s that were passed moves the next one. */
static const double CALIBRATION_GAIN = 4;
static const double UPPER_TAIL = 0.1;

/* The share of its highest need that a run added in the last part of its time. One sample shows only growth.
 */
static double late_growth(const struct curve *curve) {
    if (curve->count <= 1)
        return 1;
    const struct point *last = &curve->points[curve->count - 1];
    return 1 - hr_curve_at(curve, LATE_SHARE * last->t_sec).high_bytes / greater(last->high_bytes, 1);
}

static struct guess novel_runtime(const struct hr_tracker *tracker) {
    double centre = log(greater(tracker->t_sec, 1e-3)) + NOVEL_TIME_EXCESS;
    return (struct guess){centre, NOVEL_TIME_WIDTH, tracker->matches.novelty};
}

static struct guess novel_peak(const struct hr_tracker *tracker) {
    const struct trend *trend = &tracker->standing.trend;
    double high = greater(tracker->high_bytes, 1);
    double growth = log1p(trend->bytes_per_sec * trend->span_sec * TREND_SPANS / high);
    double width = TREND_WIDTH * growth;
    if (growth == 0 && tracker->curve.count) {
        growth = NOVEL_GROWTH * lesser(late_growth(&tracker->curve), NOVEL_GROWTH_CAP);
        width = NOVEL_GROWTH_WIDTH * growth;
    }
    return (struct guess){log(high) + growth, hypot(width, NOVEL_PEAK_WIDTH), tracker->matches.novelty};
}

/* Being killed for want of something says more than merely not having been seen to the end. */
static double own_share_of(const struct relative *relative, enum hr_status killed) {
    if (relative->run->status == HR_COMPLETED)
        return 0;
    if (relative->run->status == killed)
        return KILLED_OWN_SHARE;
    if (killed == HR_OOM)
        return UNFINISHED_PEAK_OWN_SHARE;
    return relative->measured && relative->run->status == HR_RUNNING ? RUNNING_OWN_SHARE
                                                                     : UNFINISHED_OWN_SHARE;
}

static struct guess runtime_guess(const struct match *match) {
    enum hr_status status = match->relative->run->status;
    double excess = status == HR_TIMEOUT ? KILLED_EXCESS : UNFINISHED_TIME_EXCESS;
    return (struct guess){log(match->runtime_sec),
                          match->runtime_width,
                          match->weight,
                          own_share_of(match->relative, HR_TIMEOUT),
                          excess,
                          excess};
}

/* The run's own peak, moved by as much as the job is now above or below where the run then was. */
static struct guess peak_guess(const struct hr_tracker *tracker, const struct match *match,
                               const struct guess *novel) {
    const struct relative *relative = match->relative;
    struct guess guess = {
        .centre = relative->run->log_outcome[PEAK] + relative->shift[PEAK],
        .width = sqrt(square(PEAK_WIDTH * tracker->matches.peak_noise) + square(relative->doubt[PEAK]) +
                      (relative->kinship == KIN_UNRELATED ? square(UNRELATED_PEAK_WIDTH) : 0)),
        .weight = hr_match_weight_at(match, tracker->t_sec),
        .own_share = own_share_of(relative, HR_OOM),
    };
    /* A run that the job has outgrown cannot say where steady growth will stop. */
    if (tracker->standing.trend.span_sec > 0 && tracker->high_bytes > OUTGROWN * exp(guess.centre))
        return (struct guess){novel->centre, novel->width,
                              guess.own_share > 0 ? 1e-6 * guess.weight : guess.weight};
    /* A bound that the job has already left behind says nothing. */
    if (guess.own_share > 0 && tracker->high_bytes > PASSED_BOUND * exp(guess.centre))
        guess.weight *= 1e-6;
    if (match->high_bytes > 0 && tracker->high_bytes > 0) {
        double high = tracker->high_bytes, peak = exp(guess.centre);
        double reached = lesser(match->high_bytes / peak, 1);
        double growth =
            greater(log(peak / high) + pow(reached, LEVEL_CARRY) * log(high / match->high_bytes), 0);
        guess.centre = log(high) + growth;
        guess.width = hypot(guess.width * (growth + 0.01) / (growth + SETTLED_GROWTH), GROWTH_WIDTH * growth);
    }
    guess.width = greater(guess.width, LEAST_PEAK_WIDTH);
    guess.excess = relative->run->status == HR_OOM ? KILLED_EXCESS : UNFINISHED_PEAK_EXCESS;
    guess.excess_width = relative->run->status == HR_OOM ? KILLED_EXCESS / 2 : 2 * UNFINISHED_PEAK_EXCESS;
    /* A run that was still growing when last seen may have gone on as the job's own growth suggests. */
    if (guess.own_share > 0 && novel->weight > 0)
        guess.excess =
            greater(guess.excess, lesser(novel->centre - guess.centre,
                                         STILL_GROWING_FACTOR * late_growth(&relative->run->curve)));
    return guess;
}

static void mixture_build(struct mixture *mixture, const struct hr_tracker *tracker, enum outcome outcome,
                          enum kinship farthest) {
    struct guess novel = outcome == PEAK ? novel_peak(tracker) : novel_runtime(tracker);
    mixture->count = 0;
    mixture->floor = outcome == RUNTIME && tracker->t_sec > 0 ? log(tracker->t_sec) : -INFINITY;
    for (size_t i = 0; i < tracker->matches.count; i++) {
        const struct match *match = &tracker->matches.best[i];
        if (match->relative->kinship <= farthest && !isnan(match->relative->run->log_outcome[outcome]))
            mixture->guesses[mixture->count++] =
                outcome == PEAK ? peak_guess(tracker, match, &novel) : runtime_guess(match);
    }
    hr_mixture_resolve_bounds(mixture);
    if (novel.weight > 0 && (outcome == RUNTIME || tracker->high_bytes > 0))
        mixture->guesses[mixture->count++] = novel;
}

static struct hr_range range_of(const struct mixture *mixture, double miss_rate) {
    if (mixture->count == 0)
        return (struct hr_range){0};
    double tail = clamp(UPPER_TAIL * exp(CALIBRATION_GAIN * (0.1 - miss_rate)), 0.02, 0.2);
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
        at_sec = at_sec < 0 && run->status == HR_OOM ? run->runtime_sec : at_sec;
        if (at_sec >= 0 && match->relative->kinship != KIN_UNRELATED)
            guesses[count++] = (struct guess){.centre = at_sec / match->pace, .weight = match->weight};
    }
    if (rate > 0)
        guesses[count++] = (struct guess){.centre = tracker->t_sec + (ceiling - tracker->high_bytes) / rate,
                                          .weight = tracker->matches.novelty};
    return count ? greater(hr_guesses_quantile(guesses, count, 0.5), tracker->t_sec) : 0;
}

/* Unrelated jobs may shape a range, but they are no ground for alarm, so the risk leaves them out. */
static struct hr_risk risk_of(struct hr_tracker *tracker, enum outcome outcome, double ceiling) {
    struct mixture mixture;
    mixture_build(&mixture, tracker, outcome, tracker->curve.count ? KIN_FAMILY : KIN_SAME);
    if (mixture.count == 0)
        return (struct hr_risk){0};
    struct hr_risk risk = {hr_mixture_chance_above(&mixture, log(ceiling)), ceiling};
    if (outcome == PEAK) {
        risk.chance = tracker->high_bytes > ceiling ? 1 : risk.chance;
        risk.at_sec = time_of_memory_ceiling(tracker);
    }
    if (risk.chance > 0.5)
        tracker->standing.enough[outcome] = exp(hr_mixture_quantile(&mixture, 1 - 0.3 * risk.chance));
    return risk;
}

static void weigh_sources(struct hr_tracker *tracker) {
    double novelty = tracker->matches.novelty, related = 0;
    for (size_t i = 0; i < tracker->matches.count; i++)
        if (tracker->matches.best[i].relative->kinship != KIN_UNRELATED)
            related += hr_match_weight_at(&tracker->matches.best[i], tracker->t_sec);
    tracker->standing.related_share = related > 0 ? related / (related + novelty) : 0;
}

static void forecast_in_full(struct hr_tracker *tracker) {
    hr_matches_find(&tracker->matches, &tracker->kin, &tracker->curve);
    tracker->standing =
        (struct standing){true, tracker->t_sec, tracker->high_bytes, .trend = hr_trend_of(&tracker->curve)};
    tracker->memory.foreseen = false;
    weigh_sources(tracker);
    struct hr_forecast *forecast = &tracker->standing.forecast;
    const double *miss = tracker->informed ? tracker->kin.later_miss : tracker->kin.first_miss;
    struct mixture mixture;
    mixture_build(&mixture, tracker, RUNTIME, KIN_UNRELATED);
    forecast->runtime_sec = range_of(&mixture, miss[RUNTIME]);
    mixture_build(&mixture, tracker, PEAK, KIN_UNRELATED);
    forecast->peak_bytes = range_of(&mixture, miss[PEAK]);
    forecast->cpu_cores = cores_range(tracker);
    forecast->similar_runs = tracker->kin.similar_count;
    forecast->completed_runs = tracker->kin.completed_count;
    forecast->knows_parallel_share = !isnan(tracker->kin.parallel_share);
    forecast->beyond = tracker->kin.beyond;
    if (tracker->limits.ceiling_bytes)
        forecast->memory_risk = risk_of(tracker, PEAK, tracker->limits.ceiling_bytes);
    if (tracker->limits.ceiling_sec > 0)
        forecast->time_risk = risk_of(tracker, RUNTIME, tracker->limits.ceiling_sec);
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
