/* The request to try before the owner's, or in place of it. Costs are in units of one run under the owner's
 * request. */
#include "decide/options.h"
#include "decide/tracker.h"
#include "forecast/forecast.h"
#include "forecast/guess.h"
#include "model/tuning.h"

/* A try that runs out of memory loses a whole run. One that runs out of time loses only the time that it had,
 * on each of the job's CPUs. */
static double cost_of_try(const struct request_option *option, const struct hr_job *job,
                          enum hr_resource resource) {
    double lost = resource == HR_MEMORY ? LOST_TO_MEMORY_COST
                                        : LOST_TO_TIME_COST * sqrt(greater(job->cpus, 1) * option->share);
    return option->share + (1 + lost) * option->work + RETRY_COST * option->chance;
}

/* NULL unless a try is expected to cost clearly less than the owner's request alone. */
static const struct request_option *cheapest_try(const struct request_options *options,
                                                 const struct hr_job *job, enum hr_resource resource) {
    const struct request_option *best = NULL;
    double least = 1 - LEAST_GAIN;
    for (const struct request_option *at = options->all; at < options->all + options->count; at++) {
        double cost = cost_of_try(at, job, resource);
        best = cost < least ? at : best;
        least = lesser(cost, least);
    }
    return best;
}

static void lower(struct hr_tries *tries, const struct job_state *state, enum hr_resource resource,
                  const struct hr_terms *terms) {
    struct request_options options = hr_options_list(state, resource, terms, TRY_MARGIN);
    const struct request_option *best = cheapest_try(&options, &state->job, resource);
    if (!best) {
        bool has_room = options.count > 0 && LEAST_RAISE * options.all->share < 1;
        tries->reason = has_room ? HR_TRIES_TOO_RISKY : HR_TRIES_NO_GAIN;
    } else if (!terms->can_retry) {
        tries->reason = HR_TRIES_NO_RETRY;
    } else {
        tries->reason = HR_TRIES_LOWERED;
        tries->risk = best->chance;
        tries->amounts[tries->count++] = best->amount;
    }
}

/* The completed runs that a request can rest on. */
struct request_evidence {
    size_t runs; /* of the job's kind */
    /* Some users give each job a name of its own. So other kinds count, once each, if they are known only
     * from accounting and the same user asked for the same. */
    size_t other_kinds;
    uint64_t kinds[MAX_NEIGHBOURS];
};

static bool is_like_request(const struct neighbour *neighbour, const struct traits *job,
                            enum hr_resource resource) {
    const struct traits *run = &neighbour->run->traits;
    return !neighbour->measured && !run->name.is_watched && job->name.worth != NAME_DEFAULT &&
           run->keys[HR_ATTR_USER] == job->keys[HR_ATTR_USER] &&
           !isnan(run->log_request[resource] - job->log_request[resource]) && traits_ask_alike(job, run);
}

static void add_kind(struct request_evidence *evidence, uint64_t kind) {
    for (size_t i = 0; i < evidence->other_kinds; i++)
        if (evidence->kinds[i] == kind)
            return;
    evidence->kinds[evidence->other_kinds++] = kind;
}

static struct request_evidence evidence_of(const struct job_state *state, enum hr_resource resource) {
    const struct neighbours *neighbours = &state->neighbours;
    struct request_evidence evidence = {0};
    for (const struct neighbour *at = neighbours->all; at < neighbours->all + neighbours->count; at++) {
        if (at->run->status != HR_COMPLETED || isnan(at->run->log_outcome[resource]))
            continue;
        if (at->closeness == SAME_KIND)
            evidence.runs += !at->is_outgrown_request;
        else if (is_like_request(at, &state->traits, resource))
            add_kind(&evidence, at->run->traits.name.kind);
    }
    return evidence;
}

static void give_one(struct hr_tries *tries, const struct job_state *state, enum hr_tries_reason reason,
                     enum hr_resource resource, const struct hr_terms *terms) {
    double use = hr_forecast_enough(state, resource), amount = hr_advice_amount(use, resource);
    if (reason == HR_TRIES_RAISED)
        amount = greater(greater(amount, LEAST_RAISE * terms->owner), hr_with_overhead(use, resource));
    tries->reason = reason;
    tries->amounts[tries->count++] =
        lesser(hr_request_of(amount, state, resource, terms), terms->most > 0 ? terms->most : INFINITY);
}

static bool runs_show_doom(const struct job_state *state, enum hr_resource resource, double owner) {
    struct doom_evidence evidence = hr_doom_evidence(state, resource, owner);
    return evidence.has_strong_run || evidence.own_runs >= LEAST_RUNS;
}

static void raise_doomed(struct hr_tries *tries, const struct job_state *state, enum hr_resource resource,
                         const struct hr_terms *terms) {
    tries->reason = HR_TRIES_AT_LIMIT;
    if (terms->most == 0 || terms->most > greater(terms->owner, tries->expected))
        give_one(tries, state, HR_TRIES_RAISED, resource, terms);
}

struct hr_tries hr_tracker_tries(struct hr_tracker *tracker, enum hr_resource resource,
                                 const struct hr_terms *terms) {
    struct job_state *state = &tracker->state;
    struct hr_tries tries = {HR_TRIES_TOO_FEW_RUNS};
    if (resource >= HR_SIZED_RESOURCES || !isfinite(terms->owner))
        return tries;
    hr_forecast_refresh(state);
    struct request_evidence evidence = evidence_of(state, resource);
    struct mixture mixture;
    hr_guess_outcome(&mixture, state, resource, (struct premise){SAME_KIND, .is_repeat = true});
    tries.runs = evidence.runs;
    tries.expected = hr_forecast_range(&state->cached.forecast, resource).p50;
    if (mixture.count > 0 && terms->owner > 0)
        tries.risk = hr_mixture_chance_above(&mixture, log(terms->owner));
    if (!(terms->owner > 0)) {
        if (evidence.runs > 0)
            give_one(&tries, state, HR_TRIES_SIZED, resource, terms);
    } else if (tries.risk >= WARN_CHANCE && runs_show_doom(state, resource, terms->owner)) {
        raise_doomed(&tries, state, resource, terms);
    } else if (evidence.runs >= LEAST_RUNS || evidence.runs + evidence.other_kinds > LEAST_RUNS) {
        tries.runs += evidence.other_kinds;
        lower(&tries, state, resource, terms);
    } else if (hr_is_new_request(&state->neighbours)) {
        tries.reason = HR_TRIES_NEW_REQUEST;
    }
    if (tries.count > 0 && tries.reason != HR_TRIES_LOWERED && mixture.count > 0)
        tries.risk = hr_mixture_chance_above(&mixture, log(*tries.amounts));
    return tries;
}
