/* Watches a job as its owner: it learns from the owner's history, adds the run to it, asks for rescues, and
 * writes warnings and the closing line to the job's own stderr. */
#include "slurm/hooks/monitors.h"

#include "history/history.h"
#include "job/monitor.h"
#include "os/cleanup.h"
#include "os/environment.h"
#include "os/file.h"
#include "scheduler/ranks.h"
#include "slurm/tries.h"
#include <errno.h>
#include <limits.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>

#define MAX_ENVIRONMENT_BYTES 100000
#define MAX_VARIABLE_BYTES 1024
#define MAX_LIST_BYTES 32768 /* of a variable with an entry for each node */
#define SENDER_MSEC 5000

/* For the other nodes' parts. Root ends this process 15 s after the site monitor. */
#define GATHER_SEC 8.0

/* This process is outside the job's cgroup, so it takes no variable that could choose a program to run. */
static const char *const history_variables[] = {"HOME",
                                                "XDG_STATE_HOME",
                                                "HEADROOM_HISTORY",
                                                "HEADROOM_HISTORY_STORAGE",
                                                "HEADROOM_HISTORY_RUNS",
                                                "HEADROOM_INDEX"};

struct user_monitor {
    struct monitor *monitor;
    struct rescue rescue;
    pid_t task;
    uint64_t task_birth;
    bool has_output; /* stderr is where lines belong; until then it is a file in memory, where they wait */
    off_t delivered;
    struct outcome outcome;
    struct booked_job *booked;
    bool has_told_site[HR_RESOURCE_COUNT];
    bool had_oom; /* on some node, as the scheduler says */
};

int user_monitor_send_environment(int fd) {
    char text[MAX_ENVIRONMENT_BYTES] = "PWD=";
    size_t length = getcwd(text + strlen(text), PATH_MAX) ? strlen(text) + 1 : 0;
    for (char **entry = environ; *entry; entry++) {
        bool may_be_list = strncmp(*entry, "SLURM_JOB_", strlen("SLURM_JOB_")) == 0;
        if (strlen(*entry) < MIN(may_be_list ? MAX_LIST_BYTES : MAX_VARIABLE_BYTES, sizeof text - length))
            length = (size_t)(stpcpy(text + length, *entry) - text) + 1;
    }
    return send(fd, text, length, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? -errno : 0;
}

/* The job's environment: what its task's hook sent, or else that of its first process. It is never freed. */
static char **find_environment(const struct job_plan *job) {
    static char text[MAX_ENVIRONMENT_BYTES + 1], *entries[MAX_ENVIRONMENT_BYTES / 2 + 1];
    if (job->scheduler->hooks_run_as_owner)
        return environ;
    poll(&(struct pollfd){HOOK_TASK_FD, POLLIN}, 1, SENDER_MSEC);
    ssize_t length = recv(HOOK_TASK_FD, text, sizeof text - 1, MSG_DONTWAIT);
    size_t count = 0;
    for (ssize_t at = 0; at < length; at += (ssize_t)strlen(text + at) + 1)
        if (text[at])
            entries[count++] = text + at;
    char **theirs = count > 0 ? NULL : target_read_words(job->context.task, "environ");
    return theirs ? theirs : entries;
}

static void find_place(struct job_plan *job) {
    job->place = job->scheduler->node_cgroups ? node_place_in_job() : (struct node_place){0};
    job->is_other_node = job->place.count > 0
                             ? job->place.index > 0
                             : strtol(scheduler_variable(job->scheduler->node_variable), NULL, 10) != 0;
}

static void read_environment(struct job_plan *job, struct allocation *allocation, const char **folder) {
    const char *values[COUNT_OF(history_variables)];
    char **own = environ;
    environ = find_environment(job);
    scheduler_detect_process(allocation, job->context.task);
    allocation->in_step = false; /* the hooks follow the whole job, whatever starts first on this node */
    find_place(job);
    /* Slurm would send this signal ahead of the booked limit, and `book` cannot see the variable. */
    if (getenv("SBATCH_SIGNAL"))
        hook_send(HOOK_PEER_FD, &(struct hook_message){HOOK_UNBOOK});
    *folder = getenv(job->scheduler->folder_variable ? job->scheduler->folder_variable : "PWD");
    for (size_t i = 0; i < COUNT_OF(values); i++)
        values[i] = getenv(history_variables[i]);
    environ = own;
    for (size_t i = 0; i < COUNT_OF(values); i++)
        if (values[i])
            setenv(history_variables[i], values[i], true);
        else if (strncmp(history_variables[i], "HEADROOM_", strlen("HEADROOM_")) != 0)
            unsetenv(history_variables[i]);
    text_make_printable(allocation->name);
    text_make_printable(allocation->queue);
}

static uint64_t birth_of(pid_t pid) {
    struct process_stat stat;
    return process_stat_read(pid, &stat) == 0 ? stat.start_ticks : 0;
}

/* On a node without the script each step has tasks of its own, which are children of the scheduler's daemon.
 */
static bool find_next_task(struct user_monitor *user) {
    CLEANUP(pid_list_free) struct pid_list pids = {0};
    struct process_stat stat, parent;
    const char *daemon = user->monitor->plan.allocation.scheduler->daemon;
    probe_list(&user->monitor->probe, &pids);
    for (size_t i = 0; i < pids.count; i++) {
        char path[64];
        TEXT_SET(path, "/proc/%d/fd/%d", pids.pids[i], STDERR_FILENO);
        if (process_stat_read(pids.pids[i], &stat) == 0 && process_stat_read(stat.parent, &parent) == 0 &&
            strcmp(parent.name, daemon) == 0 && access(path, W_OK) == 0) {
            user->task = pids.pids[i];
            user->task_birth = stat.start_ticks;
            return true;
        }
    }
    return false;
}

/* A file is kept for good. A pipe is let go at once, since its reader waits for every writer to close it. */
static void deliver_lines(struct user_monitor *user) {
    char path[64], text[4096];
    struct stat status;
    bool has_lines = !user->has_output && lseek(STDERR_FILENO, 0, SEEK_CUR) > user->delivered;
    if (user->has_output ||
        (birth_of(user->task) != user->task_birth && !(has_lines && find_next_task(user))))
        return;
    TEXT_SET(path, "/proc/%d/fd/%d", user->task, STDERR_FILENO);
    if (stat(path, &status) < 0 || !(has_lines || S_ISREG(status.st_mode)))
        return;
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    for (ssize_t count; fd >= 0 && (count = pread(STDERR_FILENO, text, sizeof text, user->delivered)) > 0;) {
        if (file_write_all(fd, text, (size_t)count) < 0)
            return;
        user->delivered += count;
    }
    user->has_output = fd >= 0 && S_ISREG(status.st_mode) && dup2(fd, STDERR_FILENO) >= 0;
}

/* Without the site monitor nobody will say how the job ended, so this one goes by what it sees. */
static bool on_wake(struct monitor_client *client) {
    struct user_monitor *user = client->context;
    struct pollfd *source = &client->sources[0];
    struct hook_message message;
    if (source->revents && !hook_receive(source->fd, &message, 0)) {
        source->events = 0;
    } else if (source->revents && message.kind == HOOK_END) {
        user->outcome = (struct outcome){message.status >= 0, message.wait_status >= 0, message.status,
                                         message.wait_status};
        user->had_oom = message.index;
        return false;
    } else if (source->revents) {
        rescue_take_reply(&user->rescue, &user->monitor->sampler, &message);
        deliver_lines(user);
    }
    user->outcome = (struct outcome){.has_status = !user->monitor->met_deadline, .status = HR_LOST};
    return source->events || user->monitor->presence.absent_since_sec == 0;
}

/* The site monitor has no history, and so cannot tell what the owner was warned of. */
static void tell_site_of_warnings(struct user_monitor *user) {
    const struct sampler *sampler = &user->monitor->sampler;
    for (enum hr_resource i = 0; i < HR_RESOURCE_COUNT && sampler->effective.action >= ACTION_WARN; i++)
        if (sampler->is_warned[i] && !user->has_told_site[i])
            user->has_told_site[i] = hook_send(HOOK_PEER_FD, &(struct hook_message){HOOK_WARNED, i});
}

static double on_sample(struct monitor_client *client) {
    struct user_monitor *user = client->context;
    struct hook_message request;
    booked_job_follow(user->booked, user->monitor);
    tell_site_of_warnings(user);
    if (user->monitor->plan.allocation.scheduler->extend_command &&
        rescue_consider(&user->rescue, &user->monitor->sampler, &request))
        hook_send(HOOK_PEER_FD, &request);
    deliver_lines(user);
    return deadline_hurry(&user->monitor->deadline, &user->monitor->sampler);
}

/* A step can be killed before its node's monitor has started. Only the scheduler then knows. */
static int note_unseen_oom(const struct record *record, void *context) {
    struct monitor *monitor = context;
    struct record killed = *record;
    struct packed packed;
    struct error error;
    if (record->run.status == HR_OOM || record->run.status == HR_TIMEOUT)
        return 0;
    killed.run.status = HR_OOM;
    killed.run.peak_bytes = MAX(record->run.peak_bytes, record->limits.ceiling_bytes);
    history_publish(&killed, &error);
    int result = record_pack(&killed, 0, &packed);
    if (result == 0) {
        packed_release(&monitor->merged);
        monitor->merged = packed;
    }
    return result;
}

/* At `action = observe` no byte may reach the job's files, whichever part of headroom prints it. */
static void redirect_stderr(struct user_monitor *user, const struct job_plan *job) {
    bool is_silent = job->policy.of[POLICY_ACTION].number == ACTION_OBSERVE;
    user->has_output = is_silent || job->scheduler->hooks_run_as_owner;
    AUTO_CLOSE int fd = is_silent          ? open("/dev/null", O_WRONLY | O_CLOEXEC)
                        : user->has_output ? -1
                                           : memfd_create("lines", MFD_CLOEXEC);
    if (fd >= 0)
        dup2(fd, STDERR_FILENO);
}

int user_monitor_run(struct job_plan *job, struct error *error) {
    struct allocation allocation;
    const char *folder;
    if (job->booked.ledger && job->booked.ledger->is_top_up)
        return 0;
    read_environment(job, &allocation, &folder);
    if (strcasestr(environment_text("SLURM_JOB_COMMENT"), OPT_OUT_COMMENT))
        return 0;
    folder = folder && chdir(folder) == 0 ? folder : NULL;
    struct monitor *monitor =
        job_plan_attach(job, &allocation, folder, job->place.count > 0 || !job->is_other_node);
    struct user_monitor user = {.monitor = monitor,
                                .booked = &job->booked,
                                .rescue.policy = &job->policy,
                                .task = job->context.task,
                                .task_birth = birth_of(job->context.task)};
    close(HOOK_TASK_FD); /* lets the task start */
    if (!monitor)
        return error_errno(error, -ENOMEM, "job %s is not watched", job->context.job_id);
    redirect_stderr(&user, job);
    monitor->journal.commands[0] = job->policy.of[POLICY_NOTIFY].text;
    monitor_read_output(monitor, NULL);
    booked_job_follow(&job->booked, monitor);
    monitor_run(monitor, &(struct monitor_client){{{HOOK_PEER_FD, POLLIN}}, on_wake, on_sample, &user});
    booked_job_follow(&job->booked, monitor);
    monitor_judge(monitor, &user.outcome);
    monitor_store(monitor);
    if (!job->is_other_node && job->place.count > 0 &&
        monitor_gather(monitor, GATHER_SEC, GATHER_SEC) == PARTS_STORED && user.had_oom)
        packed_visit(&monitor->merged, true, note_unseen_oom, monitor);
    if (!job->is_other_node)
        monitor_tell(monitor);
    deadline_destroy(&monitor->deadline);
    return 0;
}
