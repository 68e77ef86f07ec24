/* What to book. A booking that is too small is topped up, so it costs a wait and no work. */
#include "decide/options.h"
#include "decide/tracker.h"
#include "forecast/forecast.h"
#include "model/tuning.h"
#include <headroom/booking.h>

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
    return TOP_UP_COST / sqrt(1 + amount * state->cached.forecast.runtime_sec.p50 / SMALL_JOB_BYTE_SEC);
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
        amount = cost < least ? options->all[i].amount : amount;
        least = lesser(cost, least);
    }
    return amount;
}

double hr_tracker_booking(struct hr_tracker *tracker, enum hr_resource resource,
                          const struct hr_terms *terms) {
    struct job_state *state = &tracker->state;
    if (resource >= HR_SIZED_RESOURCES || !(terms->owner > 0) || !isfinite(terms->owner))
        return 0;
    hr_forecast_refresh(state);
    struct request_options options = hr_options_list(state, resource, terms, 0);
    double amount = cheapest_amount(state, resource, &options, terms->owner);
    /* Runs under a far smaller request are no ground for booking a sliver of this one. */
    if (amount > 0 && hr_is_new_request(&state->neighbours))
        amount = greater(amount, hr_round_to_step(terms->owner / OTHER_JOB_RATIO, terms));
    return amount < terms->owner ? amount : 0;
}
