/* The aggregator: one record for all the ranks on a node, which is its part if the ranks span several. */
#include "job/supervisor.h"

#include "history/trace.h"
#include "os/cleanup.h"
#include "os/descriptors.h"
#include "os/folder.h"
#include "text/units.h"
#include <math.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

/* A short job may end on one node before another has written anything. Its first node waits this long. */
#define SHORT_JOB_SEC 30.0
#define LATE_NODE_SEC 2.0

/* After a longer job, a part looks missing only while its node is storing it. */
#define STORING_SEC 0.3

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

/* The limits of the user and the policy are for each rank, so the node's are that many times as large. */
static struct monitor_plan plan_for_node(struct aggregator *aggregator) {
    const struct supervisor *supervisor = aggregator->supervisor;
    const struct hr_limits *asked = &supervisor->config->limits;
    const struct rank *rank = &supervisor->rank;
    double ranks = rank->on_this_node;
    aggregator->policy = supervisor->policy;
    aggregator->policy.of[POLICY_MAX_MEMORY].number *= ranks;
    struct monitor_plan plan = {.subject.root = aggregator->launcher,
                                .job = supervisor->description.job,
                                .limits = {(uint64_t)((double)asked->request_bytes * ranks),
                                           (uint64_t)((double)asked->ceiling_bytes * ranks), 0,
                                           asked->ceiling_sec},
                                .allocation = supervisor->monitor.plan.allocation,
                                .policy = &aggregator->policy,
                                .uses_history = true,
                                rank->place,
                                rank->place.index > 0,
                                rank->place.count > 0 ? node_name() : NULL};
    plan.job.start_sec = 0;
    if (asked->request_bytes || asked->ceiling_bytes)
        plan.job.requested_bytes = (uint64_t)((double)plan.job.requested_bytes * ranks);
    double rank_cpus = asked->request_cpus > 0 || asked->ceiling_cpus > 0 ? plan.job.cpus
                       : plan.allocation.cpus > 0                         ? plan.allocation.cpus / ranks
                                                                          : 1;
    /* This node may have more CPUs than the others, so the job's total is the safer figure. */
    if (plan.allocation.shape.cpus >= rank->count)
        rank_cpus = fmin(rank_cpus, plan.allocation.shape.cpus / rank->count);
    description_set_shape(&plan.job, &(struct job_shape){rank->nodes, rank->count, floor(rank_cpus),
                                                         rank_cpus * rank->count,
                                                         plan.allocation.form.gpus * rank->nodes});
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

/* The first rank reports only its own end. Slurm keeps each task's cgroup until the step ends, so those show
 * an OOM kill of any other rank. */
static bool any_rank_was_killed(const struct supervisor *supervisor) {
    struct cgroup_place own;
    struct counters counters;
    hierarchy_find(getpid(), &own);
    char *path = own.in[CONTROLLER_MEMORY].path, *name = strrchr(path, '/');
    if (!name || strncmp(name, "/task_", strlen("/task_")) != 0)
        return false;
    *name = '\0';
    AUTO_CLOSEDIR DIR *step =
        supervisor->monitor.plan.allocation.in_step ? folder_list(AT_FDCWD, path, 0) : NULL;
    for (const struct dirent *entry; step && (entry = readdir(step));) {
        AUTO_CLOSE int fd = strncmp(entry->d_name, "task_", strlen("task_")) == 0
                                ? folder_open(dirfd(step), entry->d_name)
                                : -1;
        if (fd >= 0 && counters_read(own.version, fd, -1, &counters) == 0 && counters.oom_kills > 0)
            return true;
    }
    return false;
}

struct merged_result {
    const char *json_path;
    enum hr_status status;
};

/* The first node has written only its own part to the file of --json, so the merged run replaces that. */
static int take_merged(const struct record *record, void *context) {
    struct merged_result *merged = context;
    struct stat status;
    merged->status = record->run.status;
    AUTO_FCLOSE FILE *json =
        merged->json_path && stat(merged->json_path, &status) == 0 && S_ISREG(status.st_mode)
            ? fopen(merged->json_path, "we")
            : NULL;
    return json ? trace_write(json, record) : 0;
}

/* No node waits for another to end, so the last one prints the verdict. One that ran out of memory
 * prints it at once, as the others may be killed for it. Returns whether this node is to print it. */
static bool gather_nodes(struct monitor *monitor, const char *json_path) {
    const struct hr_run *own = &monitor->record.run;
    bool is_first = !monitor->plan.is_other_node,
         is_short = own->status == HR_COMPLETED && own->runtime_sec < SHORT_JOB_SEC;
    enum parts_state state = monitor_gather(monitor,
                                            !is_first  ? 0
                                            : is_short ? LATE_NODE_SEC
                                                       : STORING_SEC,
                                            0);
    bool is_last = state == PARTS_STORED || (state == PARTS_MISSING && is_first);
    struct merged_result merged = {json_path};
    if (is_last && monitor->merged.bytes)
        packed_visit(&monitor->merged, true, take_merged, &merged);
    if (state != PARTS_STORED && own->status == HR_OOM)
        packed_release(&monitor->merged);
    return own->status == HR_OOM || (is_last && merged.status != HR_OOM);
}

static _Noreturn void aggregate(struct aggregator *aggregator, int channel) {
    const struct monitor *first = &aggregator->supervisor->monitor;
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
    if (any_rank_was_killed(aggregator->supervisor))
        aggregator->outcome.status = HR_OOM;
    monitor_judge(monitor, &aggregator->outcome);
    monitor_store(monitor);
    if (plan.place.count == 0 || gather_nodes(monitor, aggregator->supervisor->config->json_path))
        monitor_tell(monitor);
    deadline_destroy(&monitor->deadline);
    _exit(0);
}

static bool start_aggregator(struct supervisor *supervisor) {
    struct aggregator aggregator = {supervisor, .launcher = getppid(), .first = getpid(),
                                    .outcome = {.has_status = true, .status = HR_LOST}};
    pid_t pid = channel_fork(SOCK_SEQPACKET, &supervisor->aggregator_fd);
    if (pid == 0)
        aggregate(&aggregator, supervisor->aggregator_fd);
    if (pid > 0)
        pid_list_add(&supervisor->monitor.probe.tree.excluded, pid);
    return pid > 0;
}

void ranks_start(struct supervisor *supervisor) {
    struct monitor *monitor = &supervisor->monitor;
    if (!supervisor->rank.is_one_of_many || (supervisor->rank.is_first && !start_aggregator(supervisor)))
        return;
    monitor->plan.uses_history = false;
    monitor->deadline.asks &= supervisor->config->lead_signal || supervisor->config->lead_command;
    monitor->journal.is_quiet = monitor->probe.gpus.is_off = true;
    fd_close(&monitor->journal.log_fd);
    memset(monitor->journal.commands, 0, sizeof monitor->journal.commands);
}

bool ranks_finish(struct supervisor *supervisor) {
    const struct record *record = &supervisor->monitor.record;
    struct outcome outcome = {true, true, record->run.status,
                              record->exit_signal ? record->exit_signal : W_EXITCODE(record->exit_code, 0)};
    AUTO_CLOSE int channel = fd_take(&supervisor->aggregator_fd);
    if (channel < 0)
        return supervisor->rank.is_one_of_many && !supervisor->rank.is_first;
    bool was_sent = send(channel, &outcome, sizeof outcome, MSG_NOSIGNAL) > 0;
    recv(channel, &outcome, sizeof outcome, 0);
    supervisor->monitor.plan.uses_history =
        !was_sent; /* if the aggregator has died, this rank stores its own run */
    return was_sent;
}
