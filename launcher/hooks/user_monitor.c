#include "hooks/user_monitor.h"

#include "hooks/rescue.h"
#include "hooks/restore.h"
#include "monitor/target.h"
#include "os/cleanup.h"
#include "os/environment.h"
#include "os/file.h"
#include <errno.h>
#include <limits.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>

#define MAX_ENVIRONMENT_BYTES 100000
#define MAX_VARIABLE_BYTES 1024
#define SENDER_MSEC 5000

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
    bool has_output; /* until then stderr is a file in memory, where lines wait */
    off_t delivered;
    struct outcome outcome;
    struct restore restore;
    bool is_resized;
};

int user_monitor_send_environment(int fd) {
    char text[MAX_ENVIRONMENT_BYTES] = "PWD=";
    size_t length = getcwd(text + strlen(text), PATH_MAX) ? strlen(text) + 1 : 0;
    for (char **entry = environ; *entry && length + MAX_VARIABLE_BYTES < sizeof text; entry++)
        if (strlen(*entry) < MAX_VARIABLE_BYTES)
            length = (size_t)(stpcpy(text + length, *entry) - text) + 1;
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
    for (char *at = text; at < text + length; at += strlen(at) + 1)
        if (*at)
            entries[count++] = at;
    char **theirs = count > 0 ? NULL : target_read_words(job->context.task, "environ");
    return theirs ? theirs : entries;
}

/* Returns whether this is the job's first node. */
static bool read_environment(const struct job_plan *job, struct allocation *allocation, const char **folder) {
    const char *values[COUNT_OF(history_variables)];
    char **own = environ;
    environ = find_environment(job);
    scheduler_detect_process(allocation, job->context.task);
    bool is_first = strtol(scheduler_variable(job->scheduler->node_variable), NULL, 10) == 0;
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
    allocation->deadline_epoch_sec *= is_first;
    return is_first;
}

static uint64_t birth_of(pid_t pid) {
    struct process_stat stat;
    return process_stat_read(pid, &stat) == 0 ? stat.start_ticks : 0;
}

/* A file is kept for good. A pipe is let go at once, since its reader waits for every writer to close it. */
static void deliver_lines(struct user_monitor *user) {
    char path[64], text[4096];
    struct stat status;
    if (user->has_output || birth_of(user->task) != user->task_birth)
        return;
    TEXT_SET(path, "/proc/%d/fd/%d", user->task, STDERR_FILENO);
    bool has_lines = lseek(STDERR_FILENO, 0, SEEK_CUR) > user->delivered;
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
        return false;
    } else if (source->revents && message.kind == HOOK_SETTLE) {
        if (user->is_resized)
            restore_settle(&user->restore, message.status == HR_OOM);
        hook_send(source->fd, &message);
    } else if (source->revents && message.kind == HOOK_RESTORE) {
        restore_take_reply(&user->restore, &message);
    } else if (source->revents) {
        rescue_take_reply(&user->rescue, &user->monitor->sampler, &message);
        deliver_lines(user);
    }
    user->outcome = (struct outcome){.has_status = !user->monitor->met_deadline, .status = HR_LOST};
    return source->events || user->monitor->presence.absent_since_sec == 0;
}

static double on_sample(struct monitor_client *client) {
    struct user_monitor *user = client->context;
    struct hook_message request;
    if (user->monitor->plan.allocation.scheduler->extend_command &&
        rescue_consider(&user->rescue, &user->monitor->sampler, &request))
        hook_send(HOOK_PEER_FD, &request);
    double wait_sec = user->is_resized ? restore_follow(&user->restore) : INFINITY;
    deliver_lines(user);
    return wait_sec;
}

int user_monitor_run(struct job_plan *job, struct error *error) {
    struct allocation allocation;
    const char *folder;
    bool is_first = read_environment(job, &allocation, &folder);
    if (strcasestr(environment_text("SLURM_JOB_COMMENT"), OPT_OUT_COMMENT))
        return 0;
    struct user_monitor user = {
        job_plan_attach(job, &allocation, folder && chdir(folder) == 0 ? folder : NULL, is_first),
        {&job->policy},
        job->context.task,
        birth_of(job->context.task),
        job->scheduler->hooks_run_as_owner};
    struct monitor *monitor = user.monitor;
    AUTO_CLOSE int lines_fd = user.has_output ? -1 : memfd_create("lines", MFD_CLOEXEC);
    close(HOOK_TASK_FD); /* lets the task start */
    if (!monitor)
        return error_errno(error, -ENOMEM, "job %s is not watched", job->context.job_id);
    if ((user.is_resized = tries_are_any(&job->tries)))
        restore_init(&user.restore, &job->tries, monitor, job->context.task, is_first);
    if (job->policy.of[POLICY_ACTION].number == ACTION_OBSERVE)
        monitor->journal.log_fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (lines_fd >= 0)
        dup2(lines_fd, STDERR_FILENO);
    monitor->journal.commands[0] = job->policy.of[POLICY_NOTIFY].text;
    monitor->deadline.asks &= is_first;
    monitor_read_output(monitor, NULL);
    monitor_run(monitor, &(struct monitor_client){{{HOOK_PEER_FD, POLLIN}}, on_wake, on_sample, &user});
    monitor_judge(monitor, &user.outcome);
    monitor_store(monitor);
    if (is_first)
        verdict_tell(&monitor->sampler, &monitor->record);
    deadline_destroy(&monitor->deadline);
    return 0;
}
