#include "decide/options.h"
#include "forecast/guess.h"
#include "model/tuning.h"

static double overhead_of(enum hr_resource resource) {
    return resource == HR_MEMORY ? OVERHEAD_BYTES : OVERHEAD_SEC;
}

double hr_with_overhead(double use, enum hr_resource resource) {
    /* Schedulers count time in minutes. */
    return greater(use + overhead_of(resource), resource == HR_MEMORY ? LEAST_REQUEST_BYTES : 60);
}

double hr_round_to_step(double amount, const struct hr_terms *terms) {
    return terms->step > 0 ? ceil(amount / terms->step) * terms->step : amount;
}

double hr_request_of(double amount, const struct job_state *state, enum hr_resource resource,
                     const struct hr_terms *terms) {
    amount += resource == HR_MEMORY ? hr_reuse_room_bytes(&state->reuse, &state->job, amount) : 0;
    return hr_round_to_step(amount, terms);
}

/* A job that passes its owner's request fails whatever is tried first, so those outcomes are left out. */
static double chance_between(const struct mixture *mixture, double use, double chance_past_owner) {
    return clamp((hr_mixture_chance_above(mixture, log(use)) - chance_past_owner) / (1 - chance_past_owner),
                 0, 1);
}

struct request_options hr_options_list(const struct job_state *state, enum hr_resource resource,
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

bool hr_is_new_request(const struct neighbours *neighbours) {
    for (const struct neighbour *at = neighbours->all; at < neighbours->all + neighbours->count; at++)
        if (is_completed_of_kind(at) && !at->is_outgrown_request)
            return false;
    return neighbours->completed_count > 0;
}
