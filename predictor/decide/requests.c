/* Chooses a request to try before the owner's, and an amount to book. Both come from one list of amounts,
 * each with its chance of being too small. A try that is too small costs a run. A booking that is too small
 * is topped up, so it costs only a wait. */
#include "decide/tracker.h"
#include "model/tuning.h"
#include <headroom/booking.h>

struct request_option {
    double amount;
    double share;  /* of the owner's request */
    double chance; /* that the job needs more, if the owner's request is enough */
    double work;   /* the share of what the job is expected to reserve that lies in those outcomes */
};

struct request_options {
    struct request_option all[REQUEST_OPTIONS]; /* rising from the median, and closest together at first */
    size_t count;
};

static double overhead_of(enum hr_resource resource) {
    return resource == HR_MEMORY ? OVERHEAD_BYTES : OVERHEAD_SEC;
}

double hr_with_overhead(double use, enum hr_resource resource) {
    /* Schedulers count time in minutes. */
    return greater(use + overhead_of(resource), resource == HR_MEMORY ? LEAST_REQUEST_BYTES : 60);
}

static double round_to_step(double amount, const struct hr_terms *terms) {
    return terms->step > 0 ? ceil(amount / terms->step) * terms->step : amount;
}

double hr_request_of(double amount, const struct job_state *state, enum hr_resource resource,
                     const struct hr_terms *terms) {
    amount += resource == HR_MEMORY ? hr_reuse_room_bytes(&state->reuse, &state->job, amount) : 0;
    return round_to_step(amount, terms);
}

/* A job that passes its owner's request fails whatever is tried first, so those outcomes are left out. */
static double chance_between(const struct mixture *mixture, double use, double chance_past_owner) {
    return clamp((hr_mixture_chance_above(mixture, log(use)) - chance_past_owner) / (1 - chance_past_owner),
                 0, 1);
}

/* Each option's chance is that of passing some use, and its amount is that use plus the share `margin`. */
static struct request_options list_options(const struct job_state *state, enum hr_resource resource,
                                           const struct hr_terms *terms, double margin) {
    struct request_options options = {.count = 0};
    struct mixture by_job, by_length;
    hr_guess_outcome(&by_job, state, resource, (struct premise){UNRELATED});
    if (by_job.count == 0)
        return options;
    /* Memory is held for as long as the job runs, so its long outcomes reserve more. */
    hr_guess_outcome(&by_length, state, resource,
                     (struct premise){UNRELATED, .weighs_by_length = resource == HR_MEMORY});
    double usual = hr_mixture_quantile(&by_job, 0.5), owner = log(terms->owner);
    double jobs_past = hr_mixture_chance_above(&by_job, owner),
           work_past = hr_mixture_chance_above(&by_length, owner);
    for (int i = 0; i < REQUEST_OPTIONS; i++) {
        double use = exp(usual + (owner - usual) * square((double)i / REQUEST_OPTIONS));
        double needed = hr_with_overhead((1 + margin) * use, resource);
        /* The least request may hold more than that use. */
        use = (needed - overhead_of(resource)) / (1 + margin);
        double amount = hr_request_of(needed, state, resource, terms);
        if (!(amount <= (1 - LEAST_GAIN) * terms->owner))
            break;
        double chance = chance_between(&by_job, use, jobs_past);
        options.count -= options.count > 0 && amount == options.all[options.count - 1].amount;
        options.all[options.count++] = (struct request_option){
            amount, amount / terms->owner, chance,
            resource == HR_MEMORY ? chance_between(&by_length, use, work_past) : chance};
    }
    return options;
}

/* Whether the owner asks for far more than for any completed run of the job's kind, which makes it a new job.
 */
static bool is_new_request(const struct neighbours *neighbours) {
    for (const struct neighbour *at = neighbours->all; at < neighbours->all + neighbours->count; at++)
        if (is_completed_of_kind(at) && !at->is_outgrown_request)
            return false;
    return neighbours->completed_count > 0;
}

/* The cost is in runs under the owner's request. A try that runs out of memory loses a whole run. One that
 * runs out of time loses only the time that it had, on each of the job's CPUs. */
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
    double margin = resource == HR_TIME ? TIME_MARGIN : TRY_MARGIN;
    struct request_options options = list_options(state, resource, terms, margin);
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
        tries.runs += evidence.runs < LEAST_RUNS ? evidence.other_kinds : 0;
        lower(&tries, state, resource, terms);
    } else if (is_new_request(&state->neighbours)) {
        tries.reason = HR_TRIES_NEW_REQUEST;
    }
    if (tries.count > 0 && tries.reason != HR_TRIES_LOWERED && mixture.count > 0)
        tries.risk = hr_mixture_chance_above(&mixture, log(*tries.amounts));
    return tries;
}

/* A node tops a job up by half at a time. */
static const double TOP_UP_FACTOR = 1.5;

/* The `work` of any share of the owner's request from the first option's up. None needs more than that
 * request. */
static double work_above(const struct request_options *options, double share) {
    const struct request_option *below = options->all, *end = options->all + options->count;
    while (below + 1 < end && below[1].share <= share)
        below++;
    struct request_option above = below + 1 < end ? below[1] : (struct request_option){.share = 1};
    return below->work + (above.work - below->work) * (share - below->share) / (above.share - below->share);
}

/* The share of the owner's request that a booking is expected to come to, with its top-ups. */
static double share_held(const struct request_options *options, const struct request_option *first) {
    double held = first->share, share = first->share;
    while (share < 1) {
        double next = lesser(TOP_UP_FACTOR * share, 1);
        held += work_above(options, share) * (next - share);
        share = next;
    }
    return held;
}

/* A top-up is as much trouble for a small job as for a large one, so the more memory a job reserves, the less
 * of a margin is worth holding to avoid one. */
static double top_up_cost(const struct job_state *state, enum hr_resource resource, double amount) {
    if (resource == HR_TIME)
        return EXTENSION_COST;
    return TOP_UP_COST / (1 + amount * state->cached.forecast.runtime_sec.p50 / SMALL_JOB_BYTE_SEC);
}

/* Costs are in units of the least that the job could be expected to hold. */
static double cheapest_amount(const struct job_state *state, enum hr_resource resource,
                              const struct request_options *options, double owner) {
    double held[REQUEST_OPTIONS], least_held = 1;
    for (size_t i = 0; i < options->count; i++)
        least_held = lesser(least_held, held[i] = share_held(options, &options->all[i]));
    double top_up = top_up_cost(state, resource, least_held * owner), least = 1 / least_held, amount = 0;
    for (size_t i = 0; i < options->count; i++) {
        double cost = held[i] / least_held + top_up * options->all[i].chance;
        if (resource == HR_MEMORY)
            cost +=
                SECOND_TOP_UP_COST * work_above(options, lesser(TOP_UP_FACTOR * options->all[i].share, 1));
        amount = cost < least ? options->all[i].amount : amount;
        least = lesser(cost, least);
    }
    return amount;
}

/* Whether some completed run asked for just what the job does. */
static bool is_known_request(const struct job_state *state) {
    const struct neighbours *neighbours = &state->neighbours;
    for (const struct neighbour *at = neighbours->all; at < neighbours->all + neighbours->count; at++)
        if (at->run->status == HR_COMPLETED && traits_ask_alike(&state->traits, &at->run->traits))
            return true;
    return false;
}

double hr_tracker_booking(struct hr_tracker *tracker, enum hr_resource resource,
                          const struct hr_terms *terms) {
    struct job_state *state = &tracker->state;
    if (resource >= HR_SIZED_RESOURCES || !(terms->owner > 0) || !isfinite(terms->owner))
        return 0;
    hr_forecast_refresh(state);
    struct request_options options = list_options(state, resource, terms, 0);
    double amount = cheapest_amount(state, resource, &options, terms->owner);
    /* Runs under other requests are no ground for booking a sliver of this one. A job that is booked far too
     * little memory waits for top-up after top-up, and its node takes no other job meanwhile. */
    bool is_untried =
        is_new_request(&state->neighbours) || (resource == HR_MEMORY && !is_known_request(state));
    if (amount > 0 && is_untried)
        amount = greater(amount, round_to_step(UNTRIED_SHARE * terms->owner, terms));
    return amount < terms->owner ? amount : 0;
}
