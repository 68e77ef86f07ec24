#include "job/shortfall.h"

#include <math.h>

/* A needless top-up costs little and a missed one the whole job, so less than even odds will do. */
#define TOP_UP_CHANCE 0.3

/* With no similar runs to go by, only a job that is well on its way to the limit is believed. */
#define NEAR_SHARE 0.7

/* Requeuing now loses the work so far for certain, and waiting loses more of it by chance. Slurm then has the
 * job wait two minutes. */
#define SURE_CHANCE 0.95
#define REQUEUE_CHANCE 0.7
#define CAUTION 1.5
#define RESTART_SEC 120.0

/* The forecast is at its best late, but the scheduler needs time to act. */
double shortfall_lead_sec(enum remedy remedy, double limit_sec) {
    return remedy == REMEDY_TOP_UP ? fmin(fmax(limit_sec / 10, 120), limit_sec / 2)
                                   : fmin(fmax(limit_sec / 100, 15), 120);
}

/* A job that would not fit even with the top-up gets none. */
static bool top_up_would_help(const struct sampler *sampler, enum hr_resource resource, double limit,
                              double most) {
    const struct hr_forecast *forecast = &sampler->forecast;
    if (resource == HR_TIME)
        return sampler->deadline_sec > 0 && forecast->runtime_sec.p50 <= most &&
               sampler->sampled_sec >= limit - shortfall_lead_sec(REMEDY_TOP_UP, limit);
    if (limit + MIB > most)
        return false;
    if (forecast->similar_runs > 0)
        return forecast->peak_bytes.p10 <= most;
    return sampler->is_warned[HR_MEMORY] || (double)sampler->probe->reading.need_bytes >= NEAR_SHARE * limit;
}

bool shortfall_is_due(const struct sampler *sampler, enum remedy remedy, enum hr_resource resource,
                      double limit, double most) {
    struct hr_risk risk = hr_forecast_risk(&sampler->forecast, resource);
    struct hr_range range = hr_forecast_range(&sampler->forecast, resource);
    if (remedy == REMEDY_TOP_UP)
        return risk.chance >= TOP_UP_CHANCE && top_up_would_help(sampler, resource, limit, most);
    bool is_costly = risk.chance * risk.at_sec > CAUTION * sampler->sampled_sec + RESTART_SEC;
    return sampler_is_sure_of_warning(sampler, resource) &&
           ((risk.chance >= SURE_CHANCE && range.p10 > limit) ||
            (risk.chance >= REQUEUE_CHANCE && range.p50 > limit && is_costly));
}
