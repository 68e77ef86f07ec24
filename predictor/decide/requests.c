#include "decide/tracker.h"
#include "forecast/forecast.h"
#include "forecast/guess.h"
#include "model/tuning.h"
#include <headroom/requests.h>

static double round_up(double amount, double step) {
    return step > 0 ? ceil(amount / step) * step : amount;
}

struct hr_tries hr_tracker_tries(struct hr_tracker *tracker, enum hr_resource resource,
                                 const struct hr_terms *terms) {
    struct job_state *state = &tracker->state;
    struct hr_tries tries = {HR_TRIES_TOO_FEW_RUNS};
    struct mixture mixture;
    if (resource != HR_MEMORY && resource != HR_TIME)
        return tries;
    hr_forecast_refresh(state);
    hr_guess_outcome(&mixture, state, resource, SAME_KIND);
    if (mixture.count == 0)
        return tries;
    tries.runs = state->neighbours.completed_count;
    tries.expected = exp(hr_mixture_quantile(&mixture, 0.5));
    double overhead = resource == HR_MEMORY ? 16 * MEBIBYTE : 30;
    double amount = round_up(1.1 * exp(hr_mixture_quantile(&mixture, 0.95)) + overhead, terms->step);
    amount = terms->most > 0 ? lesser(amount, terms->most) : amount;
    if (!(terms->owner > 0))
        tries.reason = HR_TRIES_SIZED;
    else if ((tries.risk = hr_mixture_chance_above(&mixture, log(terms->owner))) >= 0.8)
        tries.reason = amount > greater(terms->owner, tries.expected) ? HR_TRIES_RAISED : HR_TRIES_AT_LIMIT;
    else if (tries.runs >= 3)
        tries.reason = amount > 0.8 * terms->owner ? HR_TRIES_NO_GAIN
                       : terms->can_retry          ? HR_TRIES_LOWERED
                                                   : HR_TRIES_NO_RETRY;
    if (tries.reason >= HR_TRIES_LOWERED) {
        tries.amounts[tries.count++] = amount;
        tries.risk = hr_mixture_chance_above(&mixture, log(amount));
    }
    return tries;
}
