#include "exec/launch.h"

#include "os/cleanup.h"
#include "policy/seccomp_filter.h"
#include <errno.h>
#include <sys/socket.h>
#include <sys/wait.h>

enum launch_stage { STAGE_ENTER, STAGE_SECCOMP_FILTER, STAGE_EXECUTE };

struct launch_report {
    enum launch_stage stage;
    int result;
};

static void send_report(int channel, enum launch_stage stage, int result) {
    send(channel, &(struct launch_report){stage, result}, sizeof(struct launch_report), MSG_NOSIGNAL);
}

static _Noreturn void give_up(int channel, enum launch_stage stage, int result, int status) {
    send_report(channel, stage, result);
    _exit(status);
}

void launch_finish(const struct launch *launch, int channel) {
    char go;
    send_report(channel, STAGE_ENTER, 0);
    if (recv(channel, &go, 1, 0) != 1)
        _exit(EXIT_OWN_FAILURE);
    if (launch->ignores_sigchld)
        signal(SIGCHLD, SIG_IGN);
    sigprocmask(SIG_SETMASK, &launch->blocked, NULL);
    int result = seccomp_filter_self(launch->seccomp_profiles, launch->seccomp_calls);
    if (result < 0)
        give_up(channel, STAGE_SECCOMP_FILTER, result, EXIT_OWN_FAILURE);
    execvp(launch->argv[0], launch->argv);
    give_up(channel, STAGE_EXECUTE, -errno, errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE);
}

int launch_fork(const struct launch *launch, launch_entry *enter, void *context, struct child *child) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    AUTO_CLOSE int ours = ends[0], theirs = ends[1];
    pid_t pid = fork();
    if (pid < 0)
        return -errno;
    if (pid > 0) {
        *child = (struct child){pid, fd_take(&ours)};
        return 0;
    }
    fd_close(&ours);
    int result = enter ? enter(launch, theirs, context) : 0;
    if (result < 0)
        give_up(theirs, STAGE_ENTER, result, EXIT_OWN_FAILURE);
    launch_finish(launch, theirs);
}

int launch_await(const struct child *child) {
    struct launch_report report;
    return recv(child->channel, &report, sizeof report, 0) == sizeof report ? report.result : -ECHILD;
}

void launch_release(struct child *child) {
    send(child->channel, "", 1, MSG_NOSIGNAL);
}

void launch_abandon(struct child *child) {
    kill(child->pid, SIGKILL);
    fd_close(&child->channel);
    waitpid(child->pid, NULL, 0);
}

int launch_check(const struct launch *launch, const struct child *child, struct error *error) {
    for (struct launch_report report;
         recv(child->channel, &report, sizeof report, MSG_DONTWAIT) == sizeof report;) {
        if (report.stage == STAGE_SECCOMP_FILTER)
            return error_errno(error, report.result,
                               "the job was not started: its seccomp filter would not load");
        if (report.stage == STAGE_EXECUTE)
            return error_errno(error, report.result, "cannot run %s", launch->argv[0]);
    }
    return 0;
}
