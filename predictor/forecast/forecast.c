/* The one distribution of each resource, from which ranges, warnings, advice, tries and bookings are read.
 * Each match gives a guess, in logarithms, and one more guess stands for the job being like none of them. */
#include "forecast/forecast.h"

#include "forecast/neighbours.h"
#include "model/tuning.h"
#include <float.h>

/* What the guesses at one resource share. */
struct question {
    const struct job_state *state;
    enum hr_resource resource;
    const struct own_use *own;
    struct guess novel; /* by the job's own use so far */
    double noise;
};

/* For a job that is like no earlier run, its age is the only lower bound on its run time. */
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

/* The least that a run of the job's kind came to, in logarithms, or NAN. Once any has completed, only those
 * count. */
static double least_of_kind(const struct neighbours *neighbours, enum hr_resource resource) {
    double least = NAN;
    for (const struct neighbour *at = neighbours->all; at < neighbours->all + neighbours->count; at++)
        if (neighbours->completed_count > 0 ? is_completed_of_kind(at) : at->closeness == SAME_KIND)
            least = fmin(least, neighbour_log_outcome(at, resource));
    return least;
}

/* A bound that lies well below every completed run of the kind adds nothing to them, even where its run is by
 * far the most like the job. It passes on its weight, or stands in for them if their curves fit badly. */
static struct guess defer_to_completed(struct guess guess, double least) {
    if (guess.own_share > 0 && guess.centre + guess.excess < least) {
        guess.excess = least - guess.centre;
        guess.own_share = DBL_EPSILON;
    }
    return guess;
}

static void add_matches(struct mixture *mixture, const struct question *question, struct premise premise) {
    const struct matches *matches = &question->state->matches;
    double least = least_of_kind(&question->state->neighbours, question->resource);
    for (const struct match *match = matches->best; match < matches->best + matches->count; match++) {
        if (match->neighbour->closeness > premise.farthest ||
            isnan(match->neighbour->run->log_outcome[question->resource]))
            continue;
        struct guess guess =
            question->resource == HR_TIME ? runtime_guess(match) : peak_guess(match, question);
        if (premise.weighs_by_length)
            guess.weight *= length_factor(question->state, premise, log(match->runtime_sec));
        if (guess.weight > 0)
            mixture->guesses[mixture->count++] = defer_to_completed(guess, least);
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
    /* A new kind of job is taken to last somewhat longer, as a real run does that follows brief trials. */
    novel.weight *= pow(length_factor(state, premise, state->traits.log_request[HR_TIME]), OWNER_TRUST);
    if (novel.weight > 0 && !premise.is_repeat)
        mixture->guesses[mixture->count++] = novel;
    if (resource == HR_TIME)
        hr_progress_mix(mixture, &state->cached.progress);
}

static struct hr_range range_of(const struct mixture *mixture) {
    if (mixture->count == 0)
        return (struct hr_range){0};
    return (struct hr_range){exp(hr_mixture_quantile(mixture, 0.1)), exp(hr_mixture_quantile(mixture, 0.5)),
                             exp(hr_mixture_quantile(mixture, 0.9))};
}

static struct hr_range cores_range(const struct job_state *state) {
    struct guess guesses[MIXTURE_MAX_GUESSES + 1];
    size_t count = 0;
    double share = state->neighbours.parallel_share, cpus = state->job.cpus;
    for (size_t i = 0; i < state->matches.count; i++) {
        const struct match *match = &state->matches.best[i];
        const struct stored_run *run = match->neighbour->run;
        if (isnan(run->cores) || match->neighbour->closeness != SAME_KIND)
            continue;
        double cores = run->cores;
        if (!match->neighbour->same_cpus && cpus > 0 && !isnan(share + run->traits.log_cpus))
            cores =
                lesser(cores * hr_speedup(share, cpus) / hr_speedup(share, exp(run->traits.log_cpus)), cpus);
        guesses[count++] = (struct guess){.centre = cores, .weight = match->weight};
    }
    if (state->curve.has_cpu && state->t_sec > 0)
        guesses[count++] =
            (struct guess){.centre = state->points[state->curve.count - 1].cpu_sec / state->t_sec,
                           .weight = state->matches.novelty};
    if (count == 0)
        return (struct hr_range){0};
    return (struct hr_range){hr_guesses_quantile(guesses, count, 0.1),
                             hr_guesses_quantile(guesses, count, 0.5),
                             hr_guesses_quantile(guesses, count, 0.9)};
}

/* When the matches that passed the ceiling did so, or else when the job's own trend would. Stored runs keep a
 * curve only for memory. */
static double time_of_ceiling(const struct job_state *state, enum hr_resource resource, double ceiling) {
    struct guess guesses[MIXTURE_MAX_GUESSES + 1];
    size_t count = 0;
    double rate = state->cached.own[resource].trend.per_sec;
    for (size_t i = 0; resource == HR_MEMORY && i < state->matches.count; i++) {
        const struct match *match = &state->matches.best[i];
        const struct stored_run *run = match->neighbour->run;
        double at_sec = run->curve.count ? hr_curve_time_of_need(&run->curve, ceiling / match->scale) : -1;
        /* A run that a lower ceiling killed would have taken longer to reach this one. */
        if (at_sec < 0 && run->status == HR_OOM)
            at_sec = run->runtime_sec * greater(ceiling / match->scale / exp(run->log_outcome[HR_MEMORY]), 1);
        if (at_sec >= 0 && match->neighbour->closeness != UNRELATED)
            guesses[count++] = (struct guess){.centre = at_sec / match->pace, .weight = match->weight};
    }
    if (rate > 0)
        guesses[count++] =
            (struct guess){.centre = state->t_sec + (ceiling - state->highest[resource]) / rate,
                           .weight = state->matches.novelty};
    return count ? greater(hr_guesses_quantile(guesses, count, 0.5), state->t_sec) : 0;
}

static struct hr_risk risk_of(struct job_state *state, const struct mixture *mixture,
                              enum hr_resource resource, double ceiling) {
    if (mixture->count == 0)
        return (struct hr_risk){0};
    struct hr_risk risk = {hr_mixture_chance_above(mixture, log(ceiling)), ceiling};
    if (resource != HR_TIME) {
        /* Where the kernel refuses more, use can reach the ceiling but never pass it. */
        double highest = state->highest[resource];
        if (highest > ceiling || (highest == ceiling && !hr_resource_describe(resource)->ceiling_ends_job))
            risk.chance = 1;
        risk.at_sec = time_of_ceiling(state, resource, ceiling);
    }
    /* Enough for most of the outcomes that pass the ceiling. */
    if (risk.chance >= LIKELY_CHANCE)
        state->cached.own[resource].enough =
            exp(hr_mixture_quantile(mixture, 1 - (1 - WARN_CHANCE) * risk.chance));
    return risk;
}

static double weight_within(const struct matches *matches, enum closeness farthest) {
    double weight = 0;
    for (size_t i = 0; i < matches->count; i++)
        weight += matches->best[i].neighbour->closeness <= farthest ? matches->best[i].surviving_weight : 0;
    return weight;
}

static struct hr_risk risk_of_related(struct job_state *state, struct mixture *mixture,
                                      enum hr_resource resource) {
    double ceiling = hr_limits_ceiling(&state->limits, resource);
    if (!(ceiling > 0))
        return (struct hr_risk){0};
    /* Unrelated jobs may shape a range, but they are no ground for alarm. Nor is a like name, until curves
     * agree. */
    enum closeness farthest = state->curve.count ? LIKE_NAME : SAME_KIND;
    if (weight_within(&state->matches, farthest) < 0.999 * weight_within(&state->matches, UNRELATED))
        hr_guess_outcome(mixture, state, resource, (struct premise){farthest});
    return risk_of(state, mixture, resource, ceiling);
}

/* Unrelated jobs say nothing of a further resource. */
static struct premise premise_of_range(enum hr_resource resource) {
    return (struct premise){resource < HR_FIRST_FURTHER ? UNRELATED : LIKE_NAME};
}

static void forecast_outcome(struct job_state *state, enum hr_resource resource) {
    const struct neighbours *neighbours = &state->neighbours;
    struct mixture mixture;
    hr_guess_outcome(&mixture, state, resource, premise_of_range(resource));
    struct hr_range range = range_of(&mixture);
    if (neighbours->completed_count == 0)
        range.p10 = clamp(exp(least_of_kind(neighbours, resource)), range.p10, range.p50);
    hr_forecast_set(&state->cached.forecast, resource, range, risk_of_related(state, &mixture, resource));
}

static struct own_use use_of_curve(const struct curve *curve, double highest) {
    return (struct own_use){highest, hr_trend_of(curve), hr_curve_late_growth(curve)};
}

/* The fullest device's series is read as a curve of need, on a scale at which no growth is too small to
 * count. */
static struct own_use use_of_series(const struct series_set *set, enum hr_resource resource, double highest) {
    struct curve_point points[HR_MAX_POINTS];
    struct curve curve = {points};
    double scale = 0x1p30 / highest;
    for (size_t i = 0; i < set->count && curve.count == 0 && highest > 0; i++) {
        const struct hr_series *series = &set->all[i];
        if (series->resource != resource || hr_series_peak(series) < highest)
            continue;
        for (const struct hr_point *point = series->points; point < series->points + series->count; point++)
            hr_curve_append(&curve, &(struct hr_sample){point->t_sec, bytes_of(scale * point->value), NAN});
    }
    struct own_use own = use_of_curve(&curve, highest);
    own.trend.per_sec /= scale;
    return own;
}

static void forecast_in_full(struct job_state *state) {
    const struct neighbours *neighbours = &state->neighbours;
    hr_matches_find(&state->matches, neighbours, &state->curve,
                    greater(state->job.start_sec, state->traits.submit_sec) + state->t_sec);
    double related = weight_within(&state->matches, LIKE_NAME);
    state->forecast_count++;
    state->cached = (struct cached_forecast){
        .valid = true,
        .forecast = {.similar_runs = neighbours->similar_count,
                     .shared_runs = neighbours->shared_count,
                     .cpu_cores = cores_range(state),
                     .beyond = neighbours->beyond,
                     .completed_runs = neighbours->completed_count,
                     .knows_parallel_share = !isnan(neighbours->parallel_share)},
        .related_share = related > 0 ? related / (related + state->matches.novelty) : 0,
        .own = {[HR_MEMORY] = use_of_curve(&state->curve, state->highest[HR_MEMORY]),
                [HR_TIME] = {state->t_sec}},
        .progress = hr_progress_estimate(state->loops, neighbours, &state->traits, state->t_sec),
    };
    forecast_outcome(state, HR_TIME);
    forecast_outcome(state, HR_MEMORY);
    state->cached.forecast.cache_room_bytes =
        hr_reuse_room_bytes(&state->reuse, &state->job, (1 + MARGIN) * state->cached.forecast.peak_bytes.p90);
    for (enum hr_resource resource = HR_FIRST_FURTHER; resource < HR_RESOURCE_COUNT; resource++) {
        if (!neighbours->shows[resource] && state->highest[resource] == 0)
            continue;
        state->cached.own[resource] = use_of_series(&state->series, resource, state->highest[resource]);
        forecast_outcome(state, resource);
    }
}

void hr_forecast_search(struct job_state *state) {
    hr_neighbours_find(&state->neighbours, state->predictor, &state->traits, state->job.id);
    state->reuse = hr_reuse_forecast(&state->neighbours, NULL);
    state->generation = state->predictor->generation;
    state->searched_sec = state->t_sec;
    state->cached.valid = false;
}

static bool has_new_runs(const struct job_state *state) {
    uint64_t count = state->predictor->generation - state->generation;
    return count > 0 && (count >= SEARCH_SHARE * state->neighbours.count ||
                         state->t_sec >= (1 + SEARCH_SHARE) * state->searched_sec);
}

static bool has_outgrown_cache(const struct job_state *state) {
    for (enum hr_resource resource = 0; resource < HR_RESOURCE_COUNT; resource++)
        if (state->highest[resource] > (1 + REFRESH_SHARE) * state->cached.own[resource].highest)
            return true;
    return false;
}

void hr_forecast_refresh(struct job_state *state) {
    if (has_new_runs(state))
        hr_forecast_search(state);
    if (!state->cached.valid || has_outgrown_cache(state))
        forecast_in_full(state);
}

static double quantile_of(const struct job_state *state, enum hr_resource resource, struct premise premise,
                          double chance) {
    struct mixture mixture;
    hr_guess_outcome(&mixture, state, resource, premise);
    return mixture.count ? greater(exp(hr_mixture_quantile(&mixture, chance)), state->highest[resource]) : 0;
}

double hr_forecast_quantile(const struct job_state *state, enum hr_resource resource, double chance) {
    return quantile_of(state, resource, premise_of_range(resource), chance);
}

double hr_forecast_enough(const struct job_state *state, enum hr_resource resource) {
    return quantile_of(state, resource, (struct premise){SAME_KIND, .is_repeat = true}, 1 - P90_MISS);
}
