#include "submit/script_monitor.h"

#include "monitor/describe_script.h"
#include "monitor/target.h"
#include "os/cleanup.h"
#include "os/descriptors.h"
#include "scheduler/script_text.h"
#include <fcntl.h>
#include <math.h>
#include <sys/socket.h>

struct script_monitor {
    struct monitor *monitor;
    const struct retry *retry;
    struct script_ending ending;
    int channel;
    bool has_told;
};

/* Where the limit is not enforced, or the job can swap, it passes the limit and lives. */
static bool find_cause(const struct script_monitor *own, struct retry_cause *cause) {
    const struct sampler *sampler = &own->monitor->sampler;
    for (enum hr_resource i = 0; i < TRIED_RESOURCES; i++) {
        double limit = sampler->effective.of[i].least.value,
               owner = tries_owner_on(&own->retry->tries, i, &own->retry->job);
        bool is_over = i == HR_MEMORY && (double)sampler->probe->reading.need_bytes > limit;
        /* The time limit is known only to the second. */
        if (limit == 0 || limit > owner - 30 || !retry_is_lowered(own->retry, i) ||
            !(is_over || retry_is_doomed(sampler, i, limit)))
            continue;
        *cause = (struct retry_cause){HR_CANCELLED};
        cause->needs[i] = hr_forecast_range(&sampler->forecast, i).p90;
        TEXT_SET(cause->reason, "it was going to need more than the %s that headroom asked for",
                 amount_format(i, limit).text);
        return true;
    }
    return false;
}

static void tell(struct script_monitor *own, const struct retry_cause *cause) {
    own->has_told = send(own->channel, cause, sizeof *cause, MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

static double on_sample(struct monitor_client *client) {
    struct script_monitor *own = client->context;
    struct retry_cause cause;
    if (!own->has_told && find_cause(own, &cause))
        tell(own, &cause);
    return INFINITY;
}

static bool on_wake(struct monitor_client *client) {
    struct script_monitor *own = client->context;
    if (client->sources[0].revents &&
        recv(own->channel, &own->ending, sizeof own->ending, 0) != sizeof own->ending)
        own->ending = (struct script_ending){{.has_status = true, .status = HR_LOST}};
    return !client->sources[0].revents;
}

/* The whole job's cgroup has its steps too. */
static struct subject find_subject(pid_t script) {
    struct subject subject = {.root = script, .includes_root = true};
    struct cgroup_place own = {0};
    enum request_syntax syntax;
    char name[CGROUP_PATH_MAX];
    size_t length = hierarchy_find(getpid(), &own) == 0 && own.version
                        ? scheduler_find_in_cgroup(hierarchy_name(&own), &syntax)
                        : 0;
    if (length > 0) {
        TEXT_SET(name, "%.*s", (int)length, hierarchy_name(&own));
        target_locate_cgroup(name, &subject.place);
    }
    return subject;
}

static struct monitor *attach(pid_t script, char **argv, const struct retry *retry, struct policy *policy) {
    const struct allocation *job = &retry->job;
    struct policy_file policy_file = {0};
    struct description description;
    struct error ignored;
    size_t length;
    AUTO_CLOSE int fd = open(argv[0], O_RDONLY | O_CLOEXEC);
    AUTO_FREE char *text = script_text_read_exact(fd, &length);
    if (!text || description_of_script(&description, job->name, text, argv + 1, &ignored) < 0)
        return NULL;
    description_add_allocation(&description.job, job);
    tries_describe(&retry->tries, job, &description.job);
    if (policy_load(&policy_file, &description.job, policy, &ignored) < 0)
        return NULL;
    policy->of[POLICY_MAX_MEMORY].number = policy->of[POLICY_MAX_TIME].number = 0;
    return monitor_attach(&(struct monitor_plan){
        find_subject(script), description.job, {0}, *job, policy, .uses_history = true});
}

/* A thread may be stuck on the history's file system, so nothing is cleaned up. */
void script_monitor_run(int channel, pid_t script, char **argv, const struct retry *retry,
                        uint64_t reserve_bytes) {
    struct policy policy;
    struct retry_cause cause;
    descriptors_keep_only(&channel, 1);
    descriptors_reserve_standard();
    struct script_monitor own = {attach(script, argv, retry, &policy), retry, .channel = channel};
    struct monitor *monitor = own.monitor;
    if (!monitor)
        _exit(1);
    monitor->record.placement = "submitted";
    monitor->probe.first.need_bytes = reserve_bytes;
    monitor_read_output(monitor, NULL);
    monitor_run(monitor, &(struct monitor_client){{{channel, POLLIN}}, on_wake, on_sample, &own});
    if (*own.ending.requeue.text)
        sampler_note(&monitor->sampler, VOLUME_SILENT, "requeue", "%s", own.ending.requeue.text);
    monitor_judge(monitor, &own.ending.outcome);
    if (!*own.ending.requeue.text && retry_check_heap(retry, &monitor->sampler, &monitor->record, &cause))
        tell(&own, &cause);
    monitor_store(monitor);
    _exit(0);
}
