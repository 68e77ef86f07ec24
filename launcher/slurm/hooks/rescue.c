/* When to ask for a higher limit, and what follows from the reply. Root sets the bounds. */
#include "slurm/hooks/monitors.h"

#include "job/deadline.h"
#include "job/shortfall.h"
#include "os/clock.h"
#include <headroom/requests.h>
#include <math.h>

#define MARGIN 1.1

static void allow_memory(struct sampler *sampler, const struct hook_message *reply) {
    deadline_allow_memory(sampler, (uint64_t)reply->to);
}

static void allow_time(struct sampler *sampler, const struct hook_message *reply) {
    sampler->effective.stated_time_sec = reply->to;
    if (sampler->deadline_sec > 0)
        sampler_set_deadline(sampler,
                             sampler->deadline_sec - clock_monotonic_sec() + reply->to - reply->from);
}

static const struct {
    const char *action; /* follows "the site"; NULL for a resource that has no rescue */
    enum policy_key grace;
    double retry_sec; /* after a refusal; INFINITY for a limit that is raised only once */
    void (*allow)(struct sampler *, const struct hook_message *reply);
} rules[HR_RESOURCE_COUNT] = {
    [HR_MEMORY] = {"raised the memory limit", POLICY_RESCUE_MEMORY, 10, allow_memory},
    [HR_TIME] = {"extended the time limit once,", POLICY_RESCUE_TIME, INFINITY, allow_time},
};

double rescue_grace(const struct policy *policy, enum hr_resource resource) {
    return rules[resource].action ? policy->of[rules[resource].grace].number : 0;
}

bool rescue_consider(struct rescue *rescue, const struct sampler *sampler, struct hook_message *request) {
    for (enum hr_resource i = 0; i < HR_RESOURCE_COUNT; i++) {
        double limit = sampler->effective.of[i].least.value, grace = rescue_grace(rescue->policy, i);
        if (limit < rescue->of[i].first_limit)
            rescue->of[i].first_limit = limit;
        double most = (rescue->of[i].first_limit > 0 ? rescue->of[i].first_limit : limit) + grace;
        if (grace == 0 || sampler->sampled_sec < rescue->of[i].due_sec ||
            !shortfall_is_due(sampler, REMEDY_TOP_UP, i, limit, most))
            continue;
        double wished = MARGIN * fmax(hr_forecast_range(&sampler->forecast, i).p90, limit);
        *request = (struct hook_message){HOOK_RAISE, i, limit, fmin(wished, most)};
        rescue->of[i].due_sec = INFINITY;
        return true;
    }
    return false;
}

void rescue_apply(struct sampler *sampler, const struct hook_message *reply, const char *prefix) {
    enum hr_resource resource = reply->index;
    struct hr_request request = {0};
    struct request_form form = sampler->effective.form;
    char line[JOURNAL_REASON_SIZE];
    struct hr_request decided = hr_tracker_recommend(sampler->tracker, NULL);
    hr_request_set(&request, resource, fmax(hr_request_get(&decided, resource), reply->to));
    /* The site's limit on time may not be known, but what it has just given is within it. */
    if (resource == HR_TIME)
        form.most_sec = fmax(form.most_sec, reply->to);
    TEXT_SET(line, "%srescued: the site %s %s -> %s. Next time ask for %s", prefix, rules[resource].action,
             amount_format(resource, reply->from).text, amount_format(resource, reply->to).text,
             request_format(&form, &request).text);
    journal_add(sampler->journal, VOLUME_ALWAYS,
                &(struct event){sampler_elapsed_sec(sampler), "rescue", line,
                                hr_resource_describe(resource)->name, reply->from, reply->to,
                                .need_bytes = sampler->probe->reading.need_bytes,
                                .similar_runs = sampler->forecast.similar_runs});
    rules[resource].allow(sampler, reply);
}

void rescue_take_reply(struct rescue *rescue, struct sampler *sampler, const struct hook_message *reply) {
    enum hr_resource i = reply->index;
    bool is_granted = reply->to > reply->from;
    if (is_granted && rescue->of[i].first_limit == 0)
        rescue->of[i].first_limit = reply->from;
    if (is_granted)
        rescue_apply(sampler, reply, "");
    else if (!rescue->of[i].was_refused)
        sampler_note(sampler, VOLUME_NORMAL, "rescue_refused", "no more %s can be given: %s",
                     hr_resource_describe(i)->noun, reply->text);
    rescue->of[i].was_refused |= !is_granted;
    rescue->of[i].due_sec =
        sampler->sampled_sec + (is_granted && isfinite(rules[i].retry_sec) ? 0 : rules[i].retry_sec);
}
