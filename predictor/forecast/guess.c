#include "forecast/guess.h"
#include "model/tuning.h"

static struct guess novel_runtime(const struct job_state *state) {
    double centre = log(greater(state->t_sec, 1e-3)) + NOVEL_TIME_EXCESS;
    return (struct guess){centre, NOVEL_TIME_WIDTH, state->matches.novelty};
}

static struct guess novel_peak(const struct own_use *own, double weight) {
    double high = greater(own->highest, 1);
    double growth = log1p(own->trend.per_sec * own->trend.span_sec * TREND_SPANS / high);
    double width = TREND_WIDTH * growth;
    if (growth == 0)
        width = growth = lesser(NOVEL_GROWTH * own->late_growth, NOVEL_GROWTH_CAP);
    return (struct guess){log(high) + growth, combined(width, NOVEL_PEAK_WIDTH),
                          own->highest > 0 ? weight : 0};
}

static struct guess runtime_guess(const struct match *match) {
    enum hr_status status = match->neighbour->run->status;
    struct guess guess = {log(match->runtime_sec), match->runtime_width, match->weight};
    if (status == HR_COMPLETED)
        return guess;
    bool runs_beside = status == HR_RUNNING && match->neighbour->measured;
    guess.own_share = status == HR_TIMEOUT ? KILLED_OWN_SHARE
                      : runs_beside        ? RUNNING_TIME_OWN_SHARE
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

/* What the guesses at one peak share. */
struct peak_question {
    enum hr_resource resource;
    const struct own_use *own;
    struct guess novel;
    double noise;
};

static void bound_peak(struct guess *guess, const struct stored_run *run,
                       const struct peak_question *question) {
    bool killed = was_killed_for(run, question->resource);
    guess->own_share = killed ? KILLED_OWN_SHARE : UNFINISHED_PEAK_OWN_SHARE;
    guess->excess = killed ? KILLED_EXCESS : UNFINISHED_PEAK_EXCESS;
    guess->excess_width = killed ? KILLED_EXCESS / 2 : 2 * UNFINISHED_PEAK_EXCESS;
    /* A run that was still growing when last seen may have gone on as the job's own growth suggests. */
    if (question->novel.weight > 0)
        guess->excess =
            greater(guess->excess, lesser(question->novel.centre - guess->centre,
                                          STILL_GROWING_FACTOR * hr_curve_late_growth(&run->curve)));
}

static struct guess peak_guess(const struct match *match, const struct peak_question *question) {
    const struct neighbour *neighbour = match->neighbour;
    const struct stored_run *run = neighbour->run;
    enum hr_resource resource = question->resource;
    double highest = question->own->highest;
    double doubt =
        combined(neighbour->doubt[resource], neighbour->closeness == UNRELATED ? UNRELATED_PEAK_WIDTH : 0);
    struct guess guess = {neighbour_log_outcome(neighbour, resource),
                          combined(PEAK_WIDTH * question->noise, doubt), match->surviving_weight};
    double excess = highest / exp(guess.centre);
    /* A bound that the job has passed says nothing, and an outgrown run cannot say where a trend will stop.
     */
    if (run->status != HR_COMPLETED && excess > PASSED_BOUND)
        return (struct guess){0};
    if (question->own->trend.span_sec > 0 && excess > OUTGROWN)
        return (struct guess){question->novel.centre, question->novel.width, guess.weight};
    /* Stored runs keep only the peak of a further resource, so there is no level to compare by now. */
    if (resource >= HR_FIRST_FURTHER && excess > 1)
        guess.centre = log(highest);
    else if (resource < HR_FIRST_FURTHER && match->high_bytes > 0 && highest > 0)
        carry_level(&guess, highest, match->high_bytes);
    guess.width = greater(guess.width, LEAST_PEAK_WIDTH);
    if (run->status != HR_COMPLETED)
        bound_peak(&guess, run, question);
    return guess;
}

static struct peak_question peak_question_of(const struct job_state *state, enum hr_resource resource) {
    const struct own_use *own = &state->cached.own[resource];
    return (struct peak_question){resource, own, novel_peak(own, state->matches.novelty),
                                  state->curve.count
                                      ? hr_matches_noise(&state->matches, &state->neighbours, resource)
                                      : state->neighbours.noise[resource]};
}

void hr_guess_outcome(struct mixture *mixture, const struct job_state *state, enum hr_resource resource,
                      enum closeness farthest) {
    bool is_peak = resource != HR_TIME;
    struct peak_question question =
        is_peak ? peak_question_of(state, resource) : (struct peak_question){.novel = novel_runtime(state)};
    mixture->count = 0;
    mixture->floor = !is_peak && state->t_sec > 0 ? log(state->t_sec) : -INFINITY;
    for (size_t i = 0; i < state->matches.count; i++) {
        const struct match *match = &state->matches.best[i];
        if (match->neighbour->closeness > farthest || isnan(match->neighbour->run->log_outcome[resource]))
            continue;
        struct guess guess = is_peak ? peak_guess(match, &question) : runtime_guess(match);
        if (guess.weight > 0)
            mixture->guesses[mixture->count++] = guess;
    }
    hr_mixture_resolve_bounds(mixture);
    if (question.novel.weight > 0)
        mixture->guesses[mixture->count++] = question.novel;
    if (!is_peak)
        hr_progress_mix(mixture, &state->cached.progress);
}
