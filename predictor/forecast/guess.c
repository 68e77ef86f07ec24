#include "forecast/guess.h"
#include "model/tuning.h"

/* What the guesses at one resource share. */
struct question {
    const struct job_state *state;
    enum hr_resource resource;
    const struct own_use *own;
    struct guess novel; /* by the job's own use so far */
    double noise;
};

/* A job that is like no other has passed a lower bound of its own: its age. */
static struct guess novel_runtime(const struct job_state *state) {
    return (struct guess){log(greater(state->t_sec, 1e-3)) + BOUND_EXCESS, BOUND_EXCESS,
                          state->matches.novelty};
}

/* Steady growth goes on for several times as long as it has lasted, and other late growth happens once more.
 */
static struct guess novel_peak(const struct own_use *own, double weight) {
    double high = greater(own->highest, 1);
    double growth = log1p(own->trend.per_sec * own->trend.span_sec * TREND_SPANS / high);
    double width = TREND_WIDTH * growth;
    if (growth == 0)
        width = growth = lesser(own->late_growth, BOUND_EXCESS);
    return (struct guess){log(high) + growth, combined(width, PRIOR_NOISE), own->highest > 0 ? weight : 0};
}

static struct question question_of(const struct job_state *state, enum hr_resource resource) {
    const struct own_use *own = &state->cached.own[resource];
    if (resource == HR_TIME)
        return (struct question){state, resource, own, novel_runtime(state)};
    return (struct question){state, resource, own, novel_peak(own, state->matches.novelty),
                             state->curve.count
                                 ? hr_matches_noise(&state->matches, &state->neighbours, resource)
                                 : state->neighbours.noise[resource]};
}

/* A run that was killed for want of the resource surely needed more than it had, so its guess is narrower. */
static struct guess as_bound(struct guess guess, double excess, bool was_killed) {
    guess.own_share = BOUND_SHARE;
    guess.excess = excess;
    guess.excess_width = was_killed ? excess / 3 : excess;
    return guess;
}

static struct guess runtime_guess(const struct match *match) {
    enum hr_status status = match->neighbour->run->status;
    struct guess guess = {log(match->runtime_sec), match->runtime_width, match->weight};
    if (status == HR_COMPLETED)
        return guess;
    /* Of a running job that is known only by its age, as little is known as of a new one. */
    bool is_bare = status == HR_RUNNING && !match->neighbour->measured;
    guess = as_bound(guess, is_bare ? NOVEL_WIDTH : BOUND_EXCESS, status == HR_TIMEOUT);
    /* A running job with a size or a curve is often the only one like this job, so it keeps more weight. */
    if (status == HR_RUNNING && !is_bare)
        guess.own_share = RUNNING_SHARE;
    return guess;
}

/* Moves a run's peak by as much as the job is now above or below it, the more so the nearer it was to its
 * peak. */
static double carried_peak(double log_peak, double high_bytes, double then_bytes) {
    double reached = lesser(then_bytes / exp(log_peak), 1);
    return greater(log_peak + reached * log(high_bytes / then_bytes), log(high_bytes));
}

static struct guess peak_guess(const struct match *match, const struct question *question) {
    const struct neighbour *neighbour = match->neighbour;
    const struct stored_run *run = neighbour->run;
    enum hr_resource resource = question->resource;
    struct guess guess = {neighbour_log_outcome(neighbour, resource),
                          hr_run_width(&question->state->neighbours, neighbour, resource, question->noise),
                          match->surviving_weight};
    double highest = question->own->highest, ahead = highest > 0 ? log(highest) - guess.centre : -INFINITY;
    /* A bound that the job has passed says nothing, and an outgrown run cannot say where a trend will stop.
     */
    if (run->status != HR_COMPLETED && ahead > ALIKE_LOG)
        return (struct guess){0};
    if (question->own->trend.span_sec > 0 && ahead > BOUND_EXCESS)
        return (struct guess){question->novel.centre, question->novel.width, guess.weight};
    /* Stored runs keep only the peak of a further resource, so there is no level to compare by now. */
    if (resource >= HR_FIRST_FURTHER)
        guess.centre += greater(ahead, 0);
    else if (match->high_bytes > 0 && highest > 0)
        guess.centre = carried_peak(guess.centre, highest, match->high_bytes);
    if (was_killed_for(run, resource))
        return as_bound(guess, BOUND_EXCESS, true);
    return run->status == HR_COMPLETED ? guess : as_bound(guess, PRIOR_NOISE, false);
}

/* The fewer and the less alike the runs are, and the more they scatter, the likelier a job is to be new. */
static double odds_of_novelty(const struct neighbours *neighbours, enum hr_resource resource) {
    double likeness = 0;
    for (const struct neighbour *at = neighbours->all; at < neighbours->all + neighbours->count; at++)
        likeness += isnan(at->run->log_outcome[resource]) ? 0 : at->likeness;
    /* Measured runs of the job's kind vouch for it whenever and however they were submitted. */
    if (neighbours->all->measured && neighbours->all->closeness == SAME_KIND)
        likeness /= neighbours->all->likeness;
    return NOVEL_ODDS * sqrt(neighbours->noise[resource] / likeness);
}

/* Before the start, a job that is like none of its runs is put between what they used and what its owner asks
 * for. */
static struct guess novel_before_start(const struct mixture *mixture, const struct question *question) {
    double sum = 0, mean = 0;
    for (const struct guess *guess = mixture->guesses; guess < mixture->guesses + mixture->count; guess++) {
        sum += guess->weight;
        mean += guess->weight * guess->centre;
    }
    if (!(sum > 0))
        return (struct guess){0};
    double room = log_gap(question->state->traits.log_request[question->resource], mean / sum);
    return (struct guess){mean / sum + lesser(OWNER_TRUST * room, room), NOVEL_WIDTH,
                          sum * odds_of_novelty(&question->state->neighbours, question->resource)};
}

/* How much an outcome of this length counts, where one of the usual length counts for 1. */
static double length_factor(const struct job_state *state, struct premise premise, double log_sec) {
    return premise.weighs_by_length
               ? exp(LENGTH_POWER * log_gap(log_sec, log(state->cached.forecast.runtime_sec.p50)))
               : 1;
}

static void add_matches(struct mixture *mixture, const struct question *question, struct premise premise) {
    const struct matches *matches = &question->state->matches;
    for (const struct match *match = matches->best; match < matches->best + matches->count; match++) {
        if (match->neighbour->closeness > premise.farthest ||
            isnan(match->neighbour->run->log_outcome[question->resource]))
            continue;
        struct guess guess =
            question->resource == HR_TIME ? runtime_guess(match) : peak_guess(match, question);
        if (premise.weighs_by_length)
            guess.weight *= length_factor(question->state, premise, log(match->runtime_sec));
        if (guess.weight > 0)
            mixture->guesses[mixture->count++] = guess;
    }
    hr_mixture_resolve_bounds(mixture);
}

void hr_guess_outcome(struct mixture *mixture, const struct job_state *state, enum hr_resource resource,
                      struct premise premise) {
    struct question question = question_of(state, resource);
    mixture->count = 0;
    mixture->floor = resource == HR_TIME && state->t_sec > 0 ? log(state->t_sec) : -INFINITY;
    mixture->calibration = hr_calibration_of(&state->neighbours.record[resource], state->curve.count > 0);
    add_matches(mixture, &question, premise);
    struct guess novel = state->curve.count ? question.novel : novel_before_start(mixture, &question);
    /* The real run that follows some brief trials is a long one. */
    novel.weight *= pow(length_factor(state, premise, state->traits.log_request[HR_TIME]), OWNER_TRUST);
    if (novel.weight > 0 && !premise.is_repeat)
        mixture->guesses[mixture->count++] = novel;
    if (resource == HR_TIME)
        hr_progress_mix(mixture, &state->cached.progress);
}
