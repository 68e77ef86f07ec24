/* The requests to try in turn. Costs are in units of one run under the owner's request. */
#include "decide/tracker.h"
#include "forecast/forecast.h"
#include "forecast/guess.h"
#include "forecast/tail.h"
#include "model/tuning.h"
#include <headroom/booking.h>

/* One request that could be tried. */
struct request_option {
    double amount, share; /* of the owner's */
    struct excess excess;
    double loss; /* what it is expected to cost by being too small, less the tries that follow */
};

static double round_up(double amount, const struct hr_terms *terms) {
    return terms->step > 0 ? ceil(amount / terms->step) * terms->step : amount;
}

static double request_for(double use, enum hr_resource resource, const struct hr_terms *terms) {
    const struct request_rule *rule = &REQUEST_RULES[resource];
    return round_up(greater(REQUEST_MARGIN * use + rule->overhead, rule->least), terms);
}

/* Every request that is decided here passes through this. */
static double with_cache(double amount, const struct job_state *state, enum hr_resource resource) {
    return amount + (resource == HR_MEMORY ? hr_reuse_room_bytes(&state->reuse, &state->job, amount) : 0);
}

/* Lists requests from the usual need up to the owner's, closest together at first. */
static size_t list_options(struct request_option *options, const struct job_state *state,
                           const struct tail *tail, enum hr_resource resource, const struct hr_terms *terms) {
    const struct request_rule *rule = &REQUEST_RULES[resource];
    size_t count = 0;
    for (int i = 1; i <= REQUEST_OPTIONS; i++) {
        double use = exp(tail->usual + (tail->owner - tail->usual) * square((double)i / REQUEST_OPTIONS));
        double needed = request_for(use, resource, terms);
        double amount = round_up(with_cache(needed, state, resource), terms), share = amount / terms->owner;
        if (share > 1 - LEAST_GAIN)
            break;
        if (count > 0 && amount == options[count - 1].amount)
            continue;
        struct excess excess = hr_tail_above(tail, log((needed - rule->overhead) / REQUEST_MARGIN));
        /* A try that runs out of time loses only the time that it had. */
        double lost = excess.work * (resource == HR_TIME ? share : 1);
        options[count++] = (struct request_option){
            amount, share, excess, rule->lost_work_cost * lost + rule->retry_cost * excess.chance};
    }
    return count;
}

/* Takes the one or two tries that cost least, if that is clearly less than the owner's request alone. */
static void lower(struct hr_tries *tries, const struct job_state *state, const struct tail *tail,
                  enum hr_resource resource, const struct hr_terms *terms) {
    struct request_option options[REQUEST_OPTIONS];
    const struct request_option *end = options + list_options(options, state, tail, resource, terms),
                                *best[2] = {0};
    double least = 1 - LEAST_GAIN;
    for (const struct request_option *first = options; first < end; first++) {
        for (const struct request_option *next = end; next > first; next--) {
            if (next < end && next->amount < RETRY_GROWTH * first->amount)
                break;
            double cost = first->share + first->loss +
                          (next == end ? first->excess.work
                                       : first->excess.work * next->share + next->loss + next->excess.work);
            if (cost < least) {
                least = cost;
                best[0] = first;
                best[1] = next < end ? next : NULL;
            }
        }
    }
    if (!best[0]) {
        tries->reason =
            end > options && options->share < ROOMY_REQUEST_SHARE ? HR_TRIES_TOO_RISKY : HR_TRIES_NO_GAIN;
    } else if (!terms->can_retry) {
        tries->reason = HR_TRIES_NO_RETRY;
    } else {
        tries->reason = HR_TRIES_LOWERED;
        tries->risk = best[0]->excess.chance;
        for (; tries->count < 2 && best[tries->count]; tries->count++)
            tries->amounts[tries->count] = best[tries->count]->amount;
    }
}

/* What nearly all completed runs of the job's kind would have fitted in; 0 if there are none. */
static double enough_for_kind(const struct job_state *state, enum hr_resource resource) {
    struct guess guesses[MAX_NEIGHBOURS];
    size_t count = 0;
    for (const struct neighbour *at = state->neighbours.all;
         at < state->neighbours.all + state->neighbours.count; at++)
        if (is_completed_of_kind(at) && !isnan(at->run->log_outcome[resource]))
            guesses[count++] = (struct guess){neighbour_outcome(at, resource), .weight = at->weight};
    return count ? hr_guesses_quantile(guesses, count, ENOUGH_SHARE) : 0;
}

static void give_one(struct hr_tries *tries, const struct job_state *state, enum hr_tries_reason reason,
                     double use, enum hr_resource resource, const struct hr_terms *terms) {
    const struct advice_rule *rule = &ADVICE_RULES[hr_resource_describe(resource)->unit];
    double amount = greater(rule->margin * use, rule->least);
    if (reason == HR_TRIES_RAISED)
        amount = greater(greater(amount, LEAST_RAISE * terms->owner), request_for(use, resource, terms));
    tries->reason = reason;
    tries->amounts[tries->count++] = lesser(round_up(with_cache(amount, state, resource), terms),
                                            terms->most > 0 ? terms->most : INFINITY);
}

/* Owners often ask for less because they know that a job is smaller, so a forecast alone raises nothing. Most
 * runs of its kind must have passed the request: several, or one that was measured or killed near it. */
static bool runs_show_doom(const struct job_state *state, enum hr_resource resource, double owner) {
    const struct neighbours *neighbours = &state->neighbours;
    double above = 0, all = 0;
    size_t evidence = 0;
    for (const struct neighbour *at = neighbours->all; at < neighbours->all + neighbours->count; at++) {
        bool was_killed = was_killed_for(at->run, resource);
        double use = neighbour_outcome(at, resource) * (was_killed ? KILLED_SLACK : 1);
        if (at->closeness != SAME_KIND || isnan(use) ||
            (was_killed ? use < owner : at->run->status != HR_COMPLETED))
            continue;
        if (resource == HR_TIME && at->run->outlived_limit)
            return false;
        all += sqrt(at->weight);
        above += use > owner ? sqrt(at->weight) : 0;
        if (use > owner && state->traits.keys[HR_ATTR_NAME] && (at->measured || !at->has_other_tag))
            evidence += at->measured || (was_killed && use < RETRY_GROWTH * owner) ? LEAST_RUNS : 1;
    }
    return evidence >= LEAST_RUNS && above >= RAISE_RUNS_SHARE * all;
}

/* Returns whether the job is doomed as written. */
static bool raise_if_doomed(struct hr_tries *tries, const struct job_state *state,
                            const struct mixture *mixture, enum hr_resource resource,
                            const struct hr_terms *terms) {
    tries->risk = hr_mixture_chance_above(mixture, log(terms->owner));
    if (tries->risk < RAISE_CHANCE || !runs_show_doom(state, resource, terms->owner))
        return false;
    tries->reason = HR_TRIES_AT_LIMIT;
    if (terms->most > 0 && terms->most <= greater(terms->owner, tries->expected))
        return true;
    double use = greater(exp(hr_mixture_quantile(mixture, RAISED_SHARE)), enough_for_kind(state, resource));
    give_one(tries, state, HR_TRIES_RAISED, use, resource, terms);
    tries->risk = hr_mixture_chance_above(mixture, log(*tries->amounts));
    return true;
}

struct hr_tries hr_tracker_tries(struct hr_tracker *tracker, enum hr_resource resource,
                                 const struct hr_terms *terms) {
    struct job_state *state = &tracker->state;
    struct hr_tries tries = {HR_TRIES_TOO_FEW_RUNS};
    if (resource >= HR_SIZED_RESOURCES || !isfinite(terms->owner))
        return tries;
    struct mixture mixture;
    struct tail tail;
    hr_forecast_refresh(state);
    hr_guess_outcome(&mixture, state, resource, SAME_KIND);
    bool has_tail = hr_tail_of(&tail, state, resource, terms->owner);
    tries.runs = tail.runs;
    tries.expected = mixture.count ? exp(hr_mixture_quantile(&mixture, 0.5)) : 0;
    if (!(terms->owner > 0)) {
        if (tail.runs > 0)
            give_one(&tries, state, HR_TRIES_SIZED, enough_for_kind(state, resource), resource, terms);
        tries.risk =
            tries.count && mixture.count ? hr_mixture_chance_above(&mixture, log(*tries.amounts)) : 0;
        return tries;
    }
    if (mixture.count > 0 && raise_if_doomed(&tries, state, &mixture, resource, terms))
        return tries;
    if (has_tail && (tail.runs >= LEAST_RUNS || tail.runs + tail.other_kinds >= LEAST_WITH_OTHER_KINDS)) {
        tries.runs += tail.other_kinds;
        tries.expected = tail.runs >= LEAST_RUNS && mixture.count ? tries.expected : exp(tail.usual);
        lower(&tries, state, &tail, resource, terms);
    }
    return tries;
}

/* A booking that is too small costs only a wait, so it goes by the p90 and needs no more runs than that does.
 */
double hr_tracker_booking(struct hr_tracker *tracker, enum hr_resource resource,
                          const struct hr_terms *terms) {
    struct job_state *state = &tracker->state;
    hr_forecast_refresh(state);
    const struct hr_forecast *forecast = &state->cached.forecast;
    double use = resource < HR_SIZED_RESOURCES && forecast->completed_runs > 0
                     ? hr_forecast_range(forecast, resource).p90
                     : 0;
    double amount =
        use > 0 ? round_up(with_cache(request_for(use, resource, terms), state, resource), terms) : 0;
    return amount < terms->owner ? amount : 0;
}

/* Where the owner's request is left alone for want of runs, it is no advice. */
static double first_try(struct hr_tracker *tracker, enum hr_resource resource) {
    struct hr_request owner = hr_job_owner_request(&tracker->state.job);
    struct hr_terms terms = {hr_request_get(&owner, resource), .can_retry = true};
    struct hr_tries tries = hr_tracker_tries(tracker, resource, &terms);
    if (tries.reason == HR_TRIES_TOO_FEW_RUNS)
        return hr_tracker_tries(tracker, resource, &(struct hr_terms){0}).amounts[0];
    return tries.count > 0 ? tries.amounts[0] : terms.owner;
}

/* Nothing retries a request that was pasted, so it keeps its margin even where the first try has less. */
struct hr_request hr_tracker_recommend(struct hr_tracker *tracker, const struct hr_run *ended) {
    hr_forecast_refresh(&tracker->state);
    struct hr_request request =
        ended ? hr_tracker_advise(tracker, ended) : hr_forecast_advise(&tracker->state.cached.forecast);
    for (enum hr_resource resource = 0; resource < HR_SIZED_RESOURCES; resource++) {
        double least = hr_request_get(&request, resource);
        if (least > 0)
            hr_request_set(&request, resource, greater(least, first_try(tracker, resource)));
    }
    return request;
}
