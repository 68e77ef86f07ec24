#include "hooks/plea.h"

#include "monitor/messages.h"
#include "os/clock.h"
#include "text/units.h"
#include <math.h>

/* A needless rescue costs little and a missed one the whole job, so less than even odds will do. */
#define PLEA_CHANCE 0.3
#define MARGIN 1.1

/* With no similar runs to go by, only a job that is well on its way to the limit is believed. */
#define NEAR_SHARE 0.7
#define RETRY_SEC 10.0

/* The forecast is at its best late, but the scheduler needs time to act. */
#define LEAST_TIME_LEAD_SEC 120.0
#define TIME_LEAD_SHARE 0.1

static bool wants_memory(const struct pleader *pleader, const struct sampler *sampler, struct rescue *plea) {
    const struct hr_forecast *forecast = &sampler->forecast;
    double limit_bytes = sampler->effective.of[HR_MEMORY].least.value;
    double most_bytes = pleader->first_bytes + pleader->policy->of[POLICY_RESCUE_MEMORY].number;
    bool is_known = forecast->similar_runs > 0;
    bool is_near = (double)sampler->probe->reading.need_bytes >= NEAR_SHARE * limit_bytes;
    bool is_hopeless = is_known && forecast->peak_bytes.p10 > most_bytes;
    *plea = (struct rescue){HR_MEMORY, limit_bytes, MARGIN * fmax(forecast->peak_bytes.p90, limit_bytes)};
    return limit_bytes + MIB <= most_bytes && forecast->memory_risk.chance >= PLEA_CHANCE && !is_hopeless &&
           (is_known || is_near || sampler->is_warned[HR_MEMORY]);
}

static bool wants_time(const struct pleader *pleader, const struct sampler *sampler, struct rescue *plea) {
    const struct hr_forecast *forecast = &sampler->forecast;
    double limit_sec = sampler->effective.of[HR_TIME].least.value,
           grace_sec = pleader->policy->of[POLICY_RESCUE_TIME].number;
    double lead_sec = fmin(fmax(TIME_LEAD_SHARE * limit_sec, LEAST_TIME_LEAD_SEC), limit_sec / 2);
    *plea = (struct rescue){HR_TIME, limit_sec, MARGIN * fmax(forecast->runtime_sec.p90, limit_sec)};
    return grace_sec > 0 && sampler->deadline_sec > 0 && sampler->sampled_sec >= limit_sec - lead_sec &&
           forecast->time_risk.chance >= PLEA_CHANCE && forecast->runtime_sec.p50 <= limit_sec + grace_sec;
}

bool pleader_consider(struct pleader *pleader, const struct sampler *sampler, struct rescue *plea) {
    if (pleader->first_bytes == 0)
        pleader->first_bytes = sampler->effective.of[HR_MEMORY].least.value;
    bool wants =
        (sampler->sampled_sec >= pleader->due_sec[HR_MEMORY] && wants_memory(pleader, sampler, plea)) ||
        (sampler->sampled_sec >= pleader->due_sec[HR_TIME] && wants_time(pleader, sampler, plea));
    if (wants)
        pleader->due_sec[plea->resource] = INFINITY;
    return wants;
}

void ruling_apply(const struct rescue *ruling, struct sampler *sampler, const char *whom) {
    bool is_memory = ruling->resource == HR_MEMORY;
    struct hr_request request = {is_memory ? (uint64_t)ruling->to : 0, is_memory ? 0 : ruling->to};
    struct request_form form = sampler->effective.form;
    form.most_sec = request.time_sec; /* rounding it up might pass the partition's limit */
    struct line line = {""};
    TEXT_ADD(line.text, "%srescued: the site %s %s -> %s. Next time ask for %s", whom,
             is_memory ? "raised the memory limit" : "extended the time limit once,",
             amount_format(ruling->resource, ruling->from).text,
             amount_format(ruling->resource, ruling->to).text, request_format(&form, &request).text);
    journal_add(sampler->journal, VOLUME_ALWAYS,
                &(struct event){sampler_elapsed_sec(sampler), "rescue", line.text,
                                hr_resource_describe(ruling->resource)->name, ruling->from, ruling->to,
                                .need_bytes = sampler->probe->reading.need_bytes,
                                .similar_runs = sampler->forecast.similar_runs});
    if (is_memory)
        deadline_allow_memory(sampler, (uint64_t)ruling->to);
    else if (sampler->deadline_sec > 0)
        sampler_set_deadline(sampler,
                             sampler->deadline_sec - clock_monotonic_sec() + ruling->to - ruling->from);
}

void pleader_take_ruling(struct pleader *pleader, struct sampler *sampler, const struct rescue *ruling) {
    bool is_granted = ruling->to > ruling->from, is_memory = ruling->resource == HR_MEMORY;
    if (is_granted)
        ruling_apply(ruling, sampler, "");
    else if (!pleader->was_refused[ruling->resource])
        sampler_note(sampler, VOLUME_NORMAL, "rescue_refused", "no more %s can be given: %s",
                     hr_resource_describe(ruling->resource)->name, ruling->refusal);
    pleader->was_refused[ruling->resource] |= !is_granted;
    if (is_memory)
        pleader->due_sec[HR_MEMORY] = sampler->sampled_sec + (is_granted ? 0 : RETRY_SEC);
}
