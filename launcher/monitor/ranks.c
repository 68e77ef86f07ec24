/* The aggregator: one record and one voice for all the ranks on a node. */
#include "monitor/supervisor.h"

#include "os/cleanup.h"
#include "os/descriptors.h"
#include "text/signal_names.h"
#include <math.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

struct aggregator {
    struct supervisor *supervisor;
    struct monitor *monitor;
    struct policy policy;
    pid_t launcher, first;
    struct outcome outcome; /* the first rank's */
    bool has_signalled;
};

/* The supervisors of the other ranks on this node. */
static void list_others(const struct aggregator *aggregator, struct pid_list *others) {
    CLEANUP(pid_list_free) struct pid_list children = {0};
    struct process_stat own = {0}, stat;
    process_stat_read(getpid(), &own);
    process_list_children(aggregator->launcher, &children);
    for (size_t i = 0; i < children.count; i++)
        if (children.pids[i] != aggregator->first && process_stat_read(children.pids[i], &stat) == 0 &&
            !process_has_ended(&stat) && strcmp(stat.name, own.name) == 0)
            pid_list_add(others, children.pids[i]);
}

static bool others_run_on(const struct aggregator *aggregator) {
    CLEANUP(pid_list_free) struct pid_list others = {0};
    list_others(aggregator, &others);
    return others.count > 0;
}

/* Each rank sees the deadline for itself, but only the aggregator sees the node's memory run out. */
static double signal_ahead_of_oom(struct monitor_client *client) {
    struct aggregator *aggregator = client->context;
    const struct job_config *config = aggregator->supervisor->config;
    struct sampler *sampler = &aggregator->monitor->sampler;
    if (!config->lead_signal || aggregator->has_signalled || !sampler->is_warned[HR_MEMORY] ||
        sampler_elapsed_sec(sampler) < enforce_lead_at_sec(config, sampler->forecast.memory_risk.at_sec))
        return INFINITY;
    CLEANUP(pid_list_free) struct pid_list ranks = {0};
    list_others(aggregator, &ranks);
    pid_list_add(&ranks, aggregator->supervisor->child.pid);
    for (size_t i = 0; i < ranks.count; i++)
        kill(ranks.pids[i], config->lead_signal);
    sampler_note(sampler, VOLUME_NORMAL, "signal",
                 "about to run out of memory: sent %s to the ranks on this node",
                 signal_name(config->lead_signal));
    aggregator->has_signalled = true;
    return INFINITY;
}

/* The user's and the policy's amounts are for each rank. */
static struct monitor_plan plan_for_node(struct aggregator *aggregator) {
    const struct supervisor *supervisor = aggregator->supervisor;
    const struct hr_limits *asked = &supervisor->config->limits;
    double ranks = supervisor->rank.on_this_node;
    aggregator->policy = supervisor->policy;
    aggregator->policy.of[POLICY_MAX_MEMORY].number *= ranks;
    struct monitor_plan plan = {.subject.root = aggregator->launcher,
                                .job = supervisor->description.job,
                                .limits = {(uint64_t)((double)asked->request_bytes * ranks),
                                           (uint64_t)((double)asked->ceiling_bytes * ranks), 0,
                                           asked->ceiling_sec},
                                .allocation = supervisor->monitor->plan.allocation,
                                .policy = &aggregator->policy,
                                .uses_history = true};
    plan.job.start_sec = 0;
    if (asked->request_bytes || asked->ceiling_bytes)
        plan.job.requested_bytes = (uint64_t)((double)plan.job.requested_bytes * ranks);
    if (asked->request_cpus > 0 || asked->ceiling_cpus > 0)
        plan.job.cpus *= ranks;
    else if (supervisor->monitor->plan.allocation.cpus == 0)
        plan.job.cpus = ranks;
    return plan;
}

/* A rank that has failed must be seen to end at once, so that its launcher can end the others. */
static bool has_ranks_left(struct monitor_client *client) {
    struct aggregator *aggregator = client->context;
    struct pollfd *channel = &client->sources[0];
    if (channel->revents) {
        recv(channel->fd, &aggregator->outcome, sizeof aggregator->outcome, 0);
        channel->events = 0;
    }
    return channel->events || (aggregator->outcome.status == HR_COMPLETED && others_run_on(aggregator) &&
                               getppid() == aggregator->first);
}

static _Noreturn void aggregate(struct aggregator *aggregator, int channel) {
    const struct monitor *first = aggregator->supervisor->monitor;
    int kept[] = {STDERR_FILENO, channel, first->journal.log_fd, first->json ? fileno(first->json) : -1};
    descriptors_keep_only(kept, COUNT_OF(kept));
    descriptors_reserve_standard();
    struct monitor_plan plan = plan_for_node(aggregator);
    struct monitor *monitor = aggregator->monitor = monitor_attach(&plan);
    if (!monitor)
        _exit(EXIT_OWN_FAILURE);
    monitor->record.mode = first->record.mode;
    monitor->record.placement = "ranks";
    monitor->json = first->json;
    monitor->json_path = first->json_path;
    monitor->sampler.effective.ranks = aggregator->supervisor->rank.on_this_node;
    monitor->sampler.fixed_interval_sec = first->sampler.fixed_interval_sec;
    monitor->journal.is_quiet = first->journal.is_quiet;
    monitor->journal.log_fd = first->journal.log_fd;
    memcpy(monitor->journal.commands, first->journal.commands, sizeof first->journal.commands);
    monitor_read_output(monitor, aggregator->supervisor->config->progress_path);
    monitor_run(monitor, &(struct monitor_client){
                             {{channel, POLLIN}}, has_ranks_left, signal_ahead_of_oom, aggregator});
    monitor_judge(monitor, &aggregator->outcome);
    monitor_store(monitor);
    verdict_tell(&monitor->sampler, &monitor->record);
    deadline_destroy(&monitor->deadline);
    _exit(0);
}

static bool start_aggregator(struct supervisor *supervisor) {
    struct aggregator aggregator = {supervisor, .launcher = getppid(), .first = getpid(),
                                    .outcome = {.has_status = true, .status = HR_LOST}};
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return false;
    AUTO_CLOSE int ours = ends[0], theirs = ends[1];
    pid_t pid = fork();
    if (pid == 0)
        aggregate(&aggregator, theirs);
    if (pid < 0)
        return false;
    supervisor->aggregator_fd = fd_take(&ours);
    pid_list_add(&supervisor->monitor->probe.tree.excluded, pid);
    return true;
}

void ranks_start(struct supervisor *supervisor) {
    struct monitor *monitor = supervisor->monitor;
    if (!supervisor->rank.is_one_of_many || (supervisor->rank.is_first && !start_aggregator(supervisor)))
        return;
    history_worker_disable(monitor->worker);
    monitor->deadline.asks &= supervisor->config->lead_signal || supervisor->config->lead_command;
    monitor->journal.is_quiet = monitor->probe.gpus.is_off = true;
    fd_close(&monitor->journal.log_fd);
    memset(monitor->journal.commands, 0, sizeof monitor->journal.commands);
}

bool ranks_finish(struct supervisor *supervisor) {
    const struct record *record = &supervisor->monitor->record;
    struct outcome outcome = {true, true, record->run.status,
                              record->exit_signal ? record->exit_signal : W_EXITCODE(record->exit_code, 0)};
    AUTO_CLOSE int channel = fd_take(&supervisor->aggregator_fd);
    if (channel < 0)
        return supervisor->rank.is_one_of_many && !supervisor->rank.is_first;
    bool was_heard = send(channel, &outcome, sizeof outcome, MSG_NOSIGNAL) > 0;
    recv(channel, &outcome, sizeof outcome, 0);
    return was_heard;
}
