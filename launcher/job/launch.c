/* The job's first process, from the fork to the exec. It waits at a gate until the supervisor has placed it
 * and set its limits, and then starts with the signal state that headroom itself was given. */
#include "job/launch.h"

#include "os/cleanup.h"
#include "policy/policy.h"
#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

pid_t channel_fork(int type, int *channel) {
    int ends[2];
    if (socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    AUTO_CLOSE int parent_end = ends[0], child_end = ends[1];
    pid_t pid = fork();
    if (pid < 0)
        return -errno;
    *channel = fd_take(pid == 0 ? &child_end : &parent_end);
    return pid;
}

#define STACK_BYTES (56 << 10)

/* The sanitizer keeps track of each stack, and does not know the child's. */
#ifdef __SANITIZE_ADDRESS__
#define CAN_SHARE_MEMORY false
#else
#define CAN_SHARE_MEMORY true
#endif

enum stage { STAGE_ENTER, STAGE_SECCOMP_FILTER, STAGE_EXECUTE };

struct report {
    enum stage stage;
    int result;
};

static void send_report(int channel, enum stage stage, int result) {
    send(channel, &(struct report){stage, result}, sizeof(struct report), MSG_NOSIGNAL);
}

static _Noreturn void give_up(int channel, enum stage stage, int result, int status) {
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

struct start {
    const struct launch *launch;
    launch_entry *enter;
    void *context;
    int ends[2]; /* the parent's and the child's */
};

static int become_child(void *argument) {
    struct start start = *(struct start *)argument;
    close(start.ends[0]);
    int result = start.enter ? start.enter(start.launch, start.ends[1], start.context) : 0;
    if (result < 0)
        give_up(start.ends[1], STAGE_ENTER, result, EXIT_OWN_FAILURE);
    launch_finish(start.launch, start.ends[1]);
}

/* With a `stack`, `start` lies above it, where it outlasts this call. */
static int start_child(struct start *start, void *stack, struct child *child) {
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, start->ends) < 0)
        return -errno;
    AUTO_CLOSE int ours = start->ends[0];
    pid_t pid = stack ? clone(become_child, start, CLONE_VM | SIGCHLD, start) : fork();
    if (pid == 0)
        become_child(start);
    int result = pid < 0 ? -errno : 0;
    close(start->ends[1]);
    if (result < 0)
        return result;
    *child = (struct child){pid, fd_take(&ours), stack};
    return 0;
}

int launch_fork(const struct launch *launch, launch_entry *enter, void *context, struct child *child) {
    return start_child(&(struct start){launch, enter, context}, NULL, child);
}

/* A child with a seccomp filter is forked, since the memory that loading the filter allocates would stay in
 * this process. */
int launch_vfork(const struct launch *launch, launch_entry *enter, void *context, struct child *child) {
    bool may_share = CAN_SHARE_MEMORY && !launch->seccomp_profiles;
    char *stack = may_share ? malloc(STACK_BYTES + sizeof(struct start)) : NULL;
    if (!stack)
        return launch_fork(launch, enter, context, child);
    void *top = memcpy(stack + STACK_BYTES, &(struct start){launch, enter, context}, sizeof(struct start));
    int result = start_child(top, stack, child);
    if (result < 0)
        free(stack);
    return result;
}

static void free_stack(struct child *child) {
    free(child->stack);
    child->stack = NULL;
}

int launch_await(const struct child *child) {
    struct report report;
    return recv(child->channel, &report, sizeof report, 0) == sizeof report ? report.result : -ECHILD;
}

void launch_release(struct child *child) {
    send(child->channel, "", 1, MSG_NOSIGNAL);
    while (child->stack && poll(&(struct pollfd){child->channel}, 1, -1) != 1)
        continue;
    free_stack(child);
}

void launch_abandon(struct child *child) {
    kill(child->pid, SIGKILL);
    fd_close(&child->channel);
    waitpid(child->pid, NULL, 0);
    free_stack(child);
}

/* As in the shell, a name with no slash is looked for only in PATH. */
static int explain_failed_exec(const char *name, int code, struct error *error) {
    struct stat file;
    error_errno(error, code, "cannot run %s", name);
    if (code == -ENOENT && !strchr(name, '/') && stat(name, &file) == 0 && S_ISREG(file.st_mode))
        TEXT_ADD(error->text, ". For the file in this folder, write ./%s", name);
    return code;
}

int launch_check(const struct launch *launch, const struct child *child, struct error *error) {
    for (struct report report; recv(child->channel, &report, sizeof report, MSG_DONTWAIT) == sizeof report;) {
        if (report.stage == STAGE_SECCOMP_FILTER)
            return error_errno(error, report.result,
                               "the job was not started: its seccomp filter would not load");
        if (report.stage == STAGE_EXECUTE)
            return explain_failed_exec(launch->argv[0], report.result, error);
    }
    return 0;
}
