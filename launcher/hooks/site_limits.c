/* The site monitor's checks on what a job's owner asks for: a rescue, or a lowered request back. */
#include "hooks/site_state.h"

#include "hooks/rescue.h"
#include "os/clock.h"
#include <math.h>

/* A refusal costs this much, so that a flood of requests cannot keep root busy. */
#define REFUSAL_SEC 0.1

/* Each doubles the time limit at least, unless the forecast moves it. */
#define MOST_EXTENSIONS 32

/* The scheduler lets root pass every limit of the site's, so they are checked here. Only the job's first node
 * extends it, so that happens once however many nodes it has. */
static const char *check_time(struct site_monitor *site, struct hook_message *request) {
    struct job_status status = {0};
    bool is_restore = request->kind == HOOK_RESTORE;
    if (site->was_asked[HR_TIME] && !is_restore)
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
    double wished_sec = is_restore ? request->to - status.limit_sec
                                   : fmin(request->to - request->from,
                                          60 * floor(rescue_grace(&site->job->policy, HR_TIME) / 60));
    request->to = status.limit_sec + fmin(fmax(wished_sec, 0), room_sec);
    request->from = status.limit_sec;
    return NULL;
}

/* Each may cut a request down, or returns why it is refused. */
static const char *(*const checks[HR_RESOURCE_COUNT])(struct site_monitor *,
                                                      struct hook_message *) = {[HR_TIME] = check_time};

/* Of the owner's message, only the resource and the two figures go any further. */
void site_limits_take_request(struct site_monitor *site, const struct hook_message *wish) {
    bool is_restore = wish->kind == HOOK_RESTORE;
    double owner = site->owner[wish->index],
           grace = is_restore ? 0 : rescue_grace(&site->job->policy, wish->index);
    struct hook_message message = {wish->kind, wish->index, wish->from,
                                   owner > 0 || is_restore    ? fmin(wish->to, owner + grace)
                                   : wish->index == HR_MEMORY ? fmin(wish->to, site->first_bytes + grace)
                                                              : wish->to};
    bool undoes_lowering = is_restore && wish->index == HR_MEMORY && site->monitor->deadline.was_lowered;
    const char *refusal = (is_restore ? owner : grace) == 0 ? "the site allows no more"
                          : undoes_lowering                 ? "the scheduler has lowered the limit"
                          : checks[wish->index]             ? checks[wish->index](site, &message)
                                                            : NULL;
    char whom[160];
    site->was_asked[wish->index] |= !is_restore;
    message.kind = HOOK_RAISE;
    TEXT_SET(whom, "job %s of %s ", site->job->context.job_id, site->job->context.user);
    bool is_granted = !refusal && site_call_root(site, &message);
    if (refusal) {
        message = (struct hook_message){HOOK_REPLY, wish->index};
        TEXT_SET(message.text, "%s", refusal);
    }
    message.kind = is_restore ? HOOK_RESTORE : HOOK_REPLY;
    hook_send(HOOK_PEER_FD, &message);
    if (is_granted && is_restore)
        sampler_note(&site->monitor->sampler, VOLUME_SILENT, "resize", "%sgot back %s: %s -> %s", whom,
                     hr_resource_describe(wish->index)->noun, amount_format(wish->index, message.from).text,
                     amount_format(wish->index, message.to).text);
    else if (is_granted)
        rescue_apply(&site->monitor->sampler, &message, whom);
    else
        clock_sleep(REFUSAL_SEC);
}

/* Users can write any comment, so it earns at most the policy's factor times what the job started with. */
static void bound_owner(struct site_monitor *site) {
    struct job_status status = {0};
    double factor = site->job->policy.of[POLICY_RESIZE_FACTOR].number;
    site_ask(site, TOPIC_END, &status);
    double owner_bytes = tries_owner(&site->job->tries, HR_MEMORY) *
                         (site->job->tries.basis == MEMORY_PER_CPU ? status.cpus : 1);
    if (owner_bytes > status.memory_bytes && status.memory_bytes > 0)
        site->owner[HR_MEMORY] = site->first_bytes * fmin(owner_bytes / status.memory_bytes, factor);
    site->owner[HR_TIME] = fmin(tries_owner(&site->job->tries, HR_TIME), factor * status.limit_sec);
}

/* With no user monitor, nobody would ask in time. */
void site_limits_restore_all(struct site_monitor *site) {
    for (enum hr_resource i = 0; i < TRIED_RESOURCES; i++)
        if (site->owner[i] > 0)
            site_limits_take_request(site, &(struct hook_message){HOOK_RESTORE, i, .to = site->owner[i]});
}

/* The filter may have taken the job for one of another account or QOS, so any rule that applies requests
 * counts. */
static bool site_resizes(const struct policy_file *config) {
    for (size_t i = 0; i < config->count; i++)
        if (config->rules[i].key == POLICY_RESIZE && config->rules[i].number == RESIZE_APPLY)
            return true;
    return false;
}

static bool send_settings(struct site_monitor *site, bool restores) {
    struct hook_message settings = {HOOK_SETTINGS, .extensions = restores ? MOST_EXTENSIONS : 0};
    for (enum hr_resource i = 0; i < HR_RESOURCE_COUNT; i++)
        settings.graces[i] = rescue_grace(&site->job->policy, i);
    if (restores && tries_owner(&site->job->tries, HR_MEMORY) > 0)
        settings.graces[HR_MEMORY] +=
            fmin(site->job->policy.of[POLICY_RESIZE_FACTOR].number - 1, 1e6) * site->first_bytes;
    settings.graces[HR_TIME] += restores ? tries_owner(&site->job->tries, HR_TIME) : 0;
    TEXT_SET(settings.text, "%s", site->job->policy.of[POLICY_SITE_HISTORY].text);
    return site_call_root(site, &settings);
}

bool site_limits_begin(struct site_monitor *site) {
    bool restores = tries_are_any(&site->job->tries) && site_resizes(&site->job->policy_file);
    site->first_bytes = site->monitor->sampler.effective.of[HR_MEMORY].cgroup;
    if (!send_settings(site, restores))
        return false;
    if (restores)
        bound_owner(site);
    return true;
}
