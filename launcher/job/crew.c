#include "job/crew.h"

#include "job/supervisor.h"
#include "os/cleanup.h"
#include "os/descriptors.h"
#include "text/signal_names.h"
#include "watch/closing.h"
#include "watch/observer.h"
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

struct spokesman {
    struct supervisor *supervisor;
    struct observer *observer;
    struct policy policy;
    pid_t launcher, first;
    bool has_signalled;
};

/* The supervisors of the other ranks on this node. */
static void list_others(const struct spokesman *spokesman, struct pid_list *others) {
    CLEANUP(pid_list_free) struct pid_list children = {0};
    struct process_stat own = {0}, stat;
    process_stat_read(getpid(), &own);
    process_list_children(spokesman->launcher, &children);
    for (size_t i = 0; i < children.count; i++)
        if (children.pids[i] != spokesman->first && process_stat_read(children.pids[i], &stat) == 0 &&
            !process_has_ended(&stat) && strcmp(stat.name, own.name) == 0)
            pid_list_add(others, children.pids[i]);
}

static bool others_run_on(const struct spokesman *spokesman) {
    CLEANUP(pid_list_free) struct pid_list others = {0};
    list_others(spokesman, &others);
    return others.count > 0;
}

/* Each rank sees the deadline for itself, but only the spokesman sees the node's memory run out. */
static void signal_ahead_of_oom(struct spokesman *spokesman) {
    const struct job_orders *orders = spokesman->supervisor->orders;
    struct watch *watch = &spokesman->observer->watch;
    if (!orders->lead_signal || spokesman->has_signalled || !watch->is_warned[HR_MEMORY] ||
        watch_elapsed_sec(watch) < enforce_lead_at_sec(orders, watch->forecast.memory_risk.at_sec))
        return;
    CLEANUP(pid_list_free) struct pid_list ranks = {0};
    list_others(spokesman, &ranks);
    pid_list_add(&ranks, spokesman->supervisor->child.pid);
    for (size_t i = 0; i < ranks.count; i++)
        kill(ranks.pids[i], orders->lead_signal);
    watch_note(watch, VOLUME_NORMAL, "signal",
               "about to run out of memory: sent %s to the ranks on this node",
               signal_name(orders->lead_signal));
    spokesman->has_signalled = true;
}

/* The user's and the policy's amounts are for each rank. */
static struct observer_plan plan_for_node(struct spokesman *spokesman) {
    const struct supervisor *supervisor = spokesman->supervisor;
    const struct hr_limits *asked = &supervisor->orders->limits;
    double ranks = supervisor->crew.rank.on_this_node;
    spokesman->policy = supervisor->policy;
    spokesman->policy.of[POLICY_MAX_MEMORY].number *= ranks;
    struct observer_plan plan = {.subject.root = spokesman->launcher,
                                 .job = supervisor->description.job,
                                 .command = supervisor->description.command,
                                 .limits = {(uint64_t)((double)asked->request_bytes * ranks),
                                            (uint64_t)((double)asked->ceiling_bytes * ranks), 0,
                                            asked->ceiling_sec},
                                 .allocation = supervisor->allocation,
                                 .policy = &spokesman->policy,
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
static struct outcome watch_ranks(struct spokesman *spokesman, int channel) {
    struct outcome outcome = {.has_status = true, .status = HR_LOST};
    struct pollfd source = {channel, POLLIN};
    while (!source.revents) {
        observer_turn(spokesman->observer, &source, 1);
        signal_ahead_of_oom(spokesman);
    }
    recv(channel, &outcome, sizeof outcome, 0);
    while (outcome.status == HR_COMPLETED && others_run_on(spokesman) && getppid() == spokesman->first)
        observer_turn(spokesman->observer, NULL, 0);
    return outcome;
}

static _Noreturn void speak_for_ranks(struct spokesman *spokesman, int channel) {
    struct supervisor *supervisor = spokesman->supervisor;
    const struct journal *model = &supervisor->journal;
    int kept[] = {STDERR_FILENO, channel, model->log_fd, supervisor->json ? fileno(supervisor->json) : -1};
    descriptors_keep_only(kept, COUNT_OF(kept));
    descriptors_reserve_standard();
    struct observer_plan plan = plan_for_node(spokesman);
    struct observer *observer = spokesman->observer = observer_create(&plan);
    if (!observer)
        _exit(EXIT_OWN_FAILURE);
    observer->record.mode = supervisor->record.mode;
    observer->record.placement = "ranks";
    observer->watch.terms.ranks = supervisor->crew.rank.on_this_node;
    observer->watch.fixed_interval_sec = supervisor->orders->interval_sec;
    observer->journal.is_quiet = model->is_quiet;
    observer->journal.log_fd = model->log_fd;
    memcpy(observer->journal.commands, model->commands, sizeof model->commands);
    struct outcome outcome = watch_ranks(spokesman, channel);
    observer_finish(observer, &outcome);
    supervisor_write_json(supervisor, &observer->record);
    closing_tell(&observer->watch, &observer->record);
    deadline_destroy(&observer->deadline);
    _exit(0);
}

static bool start_spokesman(struct supervisor *supervisor) {
    struct spokesman spokesman = {supervisor, .launcher = getppid(), .first = getpid()};
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return false;
    pid_t pid = fork();
    if (pid == 0)
        speak_for_ranks(&spokesman, ends[1]);
    close(ends[1]);
    supervisor->crew.channel = ends[0];
    if (pid < 0)
        fd_close(&supervisor->crew.channel);
    else
        pid_list_add(&supervisor->meter.tree.excluded, pid);
    return supervisor->crew.has_spokesman = pid > 0;
}

void crew_start(struct supervisor *supervisor) {
    const struct rank *rank = &supervisor->crew.rank;
    const struct job_orders *orders = supervisor->orders;
    struct journal *journal = &supervisor->journal;
    if (!rank->is_one_of_many || (rank->is_first && !start_spokesman(supervisor)))
        return;
    archive_stand_down(supervisor->archive);
    supervisor->deadline.asks &= orders->lead_signal || orders->lead_command;
    journal->is_quiet = true;
    fd_close(&journal->log_fd);
    memset(journal->commands, 0, sizeof journal->commands);
}

bool crew_finish(struct crew *crew, const struct record *record) {
    struct outcome outcome = {true, true, record->run.status,
                              record->exit_signal ? record->exit_signal : W_EXITCODE(record->exit_code, 0)};
    if (!crew->has_spokesman)
        return crew->rank.is_one_of_many && !crew->rank.is_first;
    bool was_heard = send(crew->channel, &outcome, sizeof outcome, MSG_NOSIGNAL) > 0;
    recv(crew->channel, &outcome, sizeof outcome, 0);
    fd_close(&crew->channel);
    return was_heard;
}
