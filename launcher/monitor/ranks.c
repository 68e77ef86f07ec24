#include "monitor/ranks.h"

#include "monitor/observer.h"
#include "monitor/supervisor.h"
#include "monitor/verdict.h"
#include "os/cleanup.h"
#include "os/descriptors.h"
#include "text/signal_names.h"
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

struct aggregator {
    struct supervisor *supervisor;
    struct observer *observer;
    struct policy policy;
    pid_t launcher, first;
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
static void signal_ahead_of_oom(struct aggregator *aggregator) {
    const struct job_config *config = aggregator->supervisor->config;
    struct watch *watch = &aggregator->observer->watch;
    if (!config->lead_signal || aggregator->has_signalled || !watch->is_warned[HR_MEMORY] ||
        watch_elapsed_sec(watch) < enforce_lead_at_sec(config, watch->forecast.memory_risk.at_sec))
        return;
    CLEANUP(pid_list_free) struct pid_list ranks = {0};
    list_others(aggregator, &ranks);
    pid_list_add(&ranks, aggregator->supervisor->child.pid);
    for (size_t i = 0; i < ranks.count; i++)
        kill(ranks.pids[i], config->lead_signal);
    watch_note(watch, VOLUME_NORMAL, "signal",
               "about to run out of memory: sent %s to the ranks on this node",
               signal_name(config->lead_signal));
    aggregator->has_signalled = true;
}

/* The user's and the policy's amounts are for each rank. */
static struct observer_plan plan_for_node(struct aggregator *aggregator) {
    const struct supervisor *supervisor = aggregator->supervisor;
    const struct hr_limits *asked = &supervisor->config->limits;
    double ranks = supervisor->ranks.rank.on_this_node;
    aggregator->policy = supervisor->policy;
    aggregator->policy.of[POLICY_MAX_MEMORY].number *= ranks;
    struct observer_plan plan = {.subject.root = aggregator->launcher,
                                 .job = supervisor->description.job,
                                 .command = supervisor->description.command,
                                 .limits = {(uint64_t)((double)asked->request_bytes * ranks),
                                            (uint64_t)((double)asked->ceiling_bytes * ranks), 0,
                                            asked->ceiling_sec},
                                 .allocation = supervisor->allocation,
                                 .policy = &aggregator->policy,
                                 .uses_history = true};
    plan.job.start_sec = 0;
    if (asked->request_bytes || asked->ceiling_bytes)
        plan.job.requested_bytes = (uint64_t)((double)plan.job.requested_bytes * ranks);
    if (asked->request_cpus > 0 || asked->ceiling_cpus > 0)
        plan.job.cpus *= ranks;
    else if (supervisor->allocation.cpus == 0)
        plan.job.cpus = ranks;
    return plan;
}

/* A rank that has failed must be seen to end at once, so that its launcher can end the others. */
static struct outcome watch_ranks(struct aggregator *aggregator, int channel) {
    struct outcome outcome = {.has_status = true, .status = HR_LOST};
    struct pollfd source = {channel, POLLIN};
    while (!source.revents) {
        observer_turn(aggregator->observer, &source, 1);
        signal_ahead_of_oom(aggregator);
    }
    recv(channel, &outcome, sizeof outcome, 0);
    while (outcome.status == HR_COMPLETED && others_run_on(aggregator) && getppid() == aggregator->first)
        observer_turn(aggregator->observer, NULL, 0);
    return outcome;
}

static _Noreturn void speak_for_ranks(struct aggregator *aggregator, int channel) {
    struct supervisor *supervisor = aggregator->supervisor;
    const struct journal *model = &supervisor->journal;
    int kept[] = {STDERR_FILENO, channel, model->log_fd, supervisor->json ? fileno(supervisor->json) : -1};
    descriptors_keep_only(kept, COUNT_OF(kept));
    descriptors_reserve_standard();
    struct observer_plan plan = plan_for_node(aggregator);
    struct observer *observer = aggregator->observer = observer_create(&plan);
    if (!observer)
        _exit(EXIT_OWN_FAILURE);
    observer->record.mode = supervisor->record.mode;
    observer->record.placement = "ranks";
    observer->watch.effective.ranks = supervisor->ranks.rank.on_this_node;
    observer->watch.fixed_interval_sec = supervisor->config->interval_sec;
    observer->journal.is_quiet = model->is_quiet;
    observer->journal.log_fd = model->log_fd;
    memcpy(observer->journal.commands, model->commands, sizeof model->commands);
    struct outcome outcome = watch_ranks(aggregator, channel);
    observer_finish(observer, &outcome);
    supervisor_write_json(supervisor, &observer->record);
    verdict_tell(&observer->watch, &observer->record);
    deadline_destroy(&observer->deadline);
    _exit(0);
}

static bool start_aggregator(struct supervisor *supervisor) {
    struct aggregator aggregator = {supervisor, .launcher = getppid(), .first = getpid()};
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return false;
    pid_t pid = fork();
    if (pid == 0)
        speak_for_ranks(&aggregator, ends[1]);
    close(ends[1]);
    supervisor->ranks.channel = ends[0];
    if (pid < 0)
        fd_close(&supervisor->ranks.channel);
    else
        pid_list_add(&supervisor->probe.tree.excluded, pid);
    return supervisor->ranks.has_aggregator = pid > 0;
}

void ranks_start(struct supervisor *supervisor) {
    const struct rank *rank = &supervisor->ranks.rank;
    const struct job_config *config = supervisor->config;
    struct journal *journal = &supervisor->journal;
    if (!rank->is_one_of_many || (rank->is_first && !start_aggregator(supervisor)))
        return;
    history_worker_disable(supervisor->worker);
    supervisor->deadline.asks &= config->lead_signal || config->lead_command;
    journal->is_quiet = true;
    fd_close(&journal->log_fd);
    memset(journal->commands, 0, sizeof journal->commands);
}

bool ranks_finish(struct ranks *ranks, const struct record *record) {
    struct outcome outcome = {true, true, record->run.status,
                              record->exit_signal ? record->exit_signal : W_EXITCODE(record->exit_code, 0)};
    if (!ranks->has_aggregator)
        return ranks->rank.is_one_of_many && !ranks->rank.is_first;
    bool was_heard = send(ranks->channel, &outcome, sizeof outcome, MSG_NOSIGNAL) > 0;
    recv(ranks->channel, &outcome, sizeof outcome, 0);
    fd_close(&ranks->channel);
    return was_heard;
}
