/* What each match, and the job's own course, says of its run time and its peak. All is in logarithms. */
#include "model/numbers.h"
#include "tracker.h"

/* A job like no other should last about as long again, and steady growth several times as long as it has. */
static const double NOVEL_TIME_EXCESS = 0.4;
static const double NOVEL_TIME_WIDTH = 0.7;
static const double TREND_SPANS = 6;
static const double TREND_WIDTH = 0.3;
/* Other growth is expected to repeat this many times what came after LATE_SHARE of the time, up to a cap. */
static const double NOVEL_GROWTH = 1.5;
static const double NOVEL_GROWTH_CAP = 0.45;
static const double LATE_SHARE = 0.6;
static const double NOVEL_PEAK_WIDTH = 0.08;

/* How far past a lower bound an outcome is guessed to lie when no run shows it. */
static const double KILLED_EXCESS = 0.4;
static const double UNFINISHED_TIME_EXCESS = 0.5;
static const double UNFINISHED_PEAK_EXCESS = 0.05;
static const double STILL_GROWING_FACTOR = 4;

/* How far that guess is trusted against runs that do show it. Being killed for want of something says more
 * than not having been seen to the end. A running job with a size or a curve is often the only one like this.
 */
static const double KILLED_OWN_SHARE = 0.2;
static const double RUNNING_TIME_OWN_SHARE = 0.8;
static const double UNFINISHED_TIME_OWN_SHARE = 0.005;
static const double UNFINISHED_PEAK_OWN_SHARE = 0.05;

/* The job has left a run behind when it needs this many times the run's peak, or its lower bound. */
static const double OUTGROWN = 1.4;
static const double PASSED_BOUND = 1.05;

/* A peak is unsure by a share of the matches' noise and of the growth to come, and hardly at all once less
 * than SETTLED_GROWTH is to come. */
static const double PEAK_WIDTH = 0.7;
static const double GROWTH_WIDTH = 0.1;
static const double SETTLED_GROWTH = 0.1;
static const double LEAST_PEAK_WIDTH = 0.003;
static const double UNRELATED_PEAK_WIDTH = 0.5;

/* The share of its highest need that a run added late. One sample shows nothing but growth. */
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
    if (growth == 0)
        width = growth = lesser(NOVEL_GROWTH * late_growth(&tracker->curve), NOVEL_GROWTH_CAP);
    return (struct guess){log(high) + growth, combined(width, NOVEL_PEAK_WIDTH),
                          tracker->high_bytes ? tracker->matches.novelty : 0};
}

static struct guess runtime_guess(const struct match *match) {
    enum hr_status status = match->relative->run->status;
    struct guess guess = {log(match->runtime_sec), match->runtime_width, match->weight};
    if (status == HR_COMPLETED)
        return guess;
    bool is_sibling = status == HR_RUNNING && match->relative->measured;
    guess.own_share = status == HR_TIMEOUT ? KILLED_OWN_SHARE
                      : is_sibling         ? RUNNING_TIME_OWN_SHARE
                                           : UNFINISHED_TIME_OWN_SHARE;
    guess.excess = guess.excess_width = status == HR_TIMEOUT ? KILLED_EXCESS : UNFINISHED_TIME_EXCESS;
    return guess;
}

/* Moves a run's peak by as much as the job is now above or below it, the more so the nearer it was to its
 * peak. */
static void carry_level(struct guess *guess, double high_bytes, double then_bytes) {
    double reached = lesser(then_bytes / exp(guess->centre), 1), log_high = log(high_bytes);
    double growth = greater(guess->centre - log_high + reached * log(high_bytes / then_bytes), 0);
    guess->centre = log_high + growth;
    guess->width = combined(guess->width * (growth + 0.01) / (growth + SETTLED_GROWTH),
                            GROWTH_WIDTH * lesser(growth, 1));
}

static void bound_peak(struct guess *guess, const struct known *run, const struct guess *novel) {
    bool killed = run->status == HR_OOM;
    guess->own_share = killed ? KILLED_OWN_SHARE : UNFINISHED_PEAK_OWN_SHARE;
    guess->excess = killed ? KILLED_EXCESS : UNFINISHED_PEAK_EXCESS;
    guess->excess_width = killed ? KILLED_EXCESS / 2 : 2 * UNFINISHED_PEAK_EXCESS;
    /* A run that was still growing when last seen may have gone on as the job's own growth suggests. */
    if (novel->weight > 0)
        guess->excess = greater(guess->excess, lesser(novel->centre - guess->centre,
                                                      STILL_GROWING_FACTOR * late_growth(&run->curve)));
}

static struct guess peak_guess(const struct hr_tracker *tracker, const struct match *match,
                               const struct guess *novel) {
    const struct relative *relative = match->relative;
    const struct known *run = relative->run;
    double doubt =
        combined(relative->doubt[PEAK], relative->kinship == KIN_UNRELATED ? UNRELATED_PEAK_WIDTH : 0);
    struct guess guess = {run->log_outcome[PEAK] + relative->shift[PEAK],
                          combined(PEAK_WIDTH * tracker->matches.peak_noise, doubt), match->surviving_weight};
    double excess = tracker->high_bytes / exp(guess.centre);
    /* A bound that the job has passed says nothing, and an outgrown run cannot say where a trend will stop.
     */
    if (run->status != HR_COMPLETED && excess > PASSED_BOUND)
        return (struct guess){0};
    if (tracker->standing.trend.span_sec > 0 && excess > OUTGROWN)
        return (struct guess){novel->centre, novel->width, guess.weight};
    if (match->high_bytes > 0 && tracker->high_bytes > 0)
        carry_level(&guess, tracker->high_bytes, match->high_bytes);
    guess.width = greater(guess.width, LEAST_PEAK_WIDTH);
    if (run->status != HR_COMPLETED)
        bound_peak(&guess, run, novel);
    return guess;
}

void hr_guess_outcome(struct mixture *mixture, const struct hr_tracker *tracker, enum outcome outcome,
                      enum kinship farthest) {
    struct guess novel = outcome == PEAK ? novel_peak(tracker) : novel_runtime(tracker);
    mixture->count = 0;
    mixture->floor = outcome == RUNTIME && tracker->t_sec > 0 ? log(tracker->t_sec) : -INFINITY;
    for (size_t i = 0; i < tracker->matches.count; i++) {
        const struct match *match = &tracker->matches.best[i];
        if (match->relative->kinship > farthest || isnan(match->relative->run->log_outcome[outcome]))
            continue;
        struct guess guess = outcome == PEAK ? peak_guess(tracker, match, &novel) : runtime_guess(match);
        if (guess.weight > 0)
            mixture->guesses[mixture->count++] = guess;
    }
    hr_mixture_resolve_bounds(mixture);
    if (novel.weight > 0)
        mixture->guesses[mixture->count++] = novel;
}
