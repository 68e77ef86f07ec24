/* The site monitor's checks on the rescues that a job's owner asks for. */
#include "hooks/site_state.h"

#include "hooks/rescue.h"
#include "os/clock.h"
#include <math.h>

/* A refusal costs this much, so that a flood of requests cannot keep root busy. */
#define REFUSAL_SEC 0.1

/* The scheduler lets root pass every limit of the site's, so they are checked here. Only the job's first node
 * extends it, so that happens once however many nodes it has. */
static const char *check_time(struct site_monitor *site, struct hook_message *request) {
    struct job_status status = {0};
    if (site->was_asked[HR_TIME])
        return "the site allows no more";
    site_ask(site, TOPIC_EXTENSION | TOPIC_SITE_LIMIT, &status);
    double room_sec = 60 * floor((fmin(status.most_sec, status.free_sec) - status.limit_sec) / 60);
    if (status.is_other_node)
        return "this is not the job's first node";
    if (status.limit_sec == 0 || status.most_sec == 0 || status.free_sec == 0)
        return "the scheduler did not say what the limits are";
    if (room_sec <= 0)
        return status.most_sec <= status.free_sec
                   ? "the job has reached the site's limit (MaxTime or MaxWall)"
                   : "a reservation leaves no room";
    double wished_sec =
        fmin(request->to - request->from, 60 * floor(rescue_grace(&site->job->policy, HR_TIME) / 60));
    request->to = status.limit_sec + fmin(fmax(wished_sec, 0), room_sec);
    request->from = status.limit_sec;
    return NULL;
}

/* Each may cut a request down, or returns why it is refused. */
static const char *(*const checks[HR_RESOURCE_COUNT])(struct site_monitor *,
                                                      struct hook_message *) = {[HR_TIME] = check_time};

/* Of the owner's message, only the resource and the two figures go any further. */
void site_limits_take_request(struct site_monitor *site, const struct hook_message *wish) {
    struct hook_message message = {HOOK_RAISE, wish->index, wish->from, wish->to};
    const char *refusal = rescue_grace(&site->job->policy, wish->index) == 0 ? "the site allows no more"
                          : checks[wish->index] ? checks[wish->index](site, &message)
                                                : NULL;
    char whom[160];
    site->was_asked[wish->index] = true;
    TEXT_SET(whom, "job %s of %s ", site->job->context.job_id, site->job->context.user);
    bool is_granted = !refusal && site_call_root(site, &message);
    if (refusal) {
        message = (struct hook_message){HOOK_REPLY, wish->index};
        TEXT_SET(message.text, "%s", refusal);
    }
    hook_send(HOOK_PEER_FD, &message);
    if (is_granted)
        rescue_apply(&site->monitor->sampler, &message, whom);
    else
        clock_sleep(REFUSAL_SEC);
}

bool site_limits_begin(struct site_monitor *site) {
    struct hook_message settings = {HOOK_SETTINGS};
    site->first_bytes = site->monitor->sampler.effective.of[HR_MEMORY].cgroup;
    for (enum hr_resource i = 0; i < HR_RESOURCE_COUNT; i++)
        settings.graces[i] = rescue_grace(&site->job->policy, i);
    TEXT_SET(settings.text, "%s", site->job->policy.of[POLICY_SITE_HISTORY].text);
    return site_call_root(site, &settings);
}
