/* headroom-hook: the one process that a prolog leaves running as root. It is not setuid. It finds the job,
 * starts two monitors without privilege, serves one of them, and passes on the epilog's word. Under Slurm it
 * also enters the job in the node's ledger, and starts the node's process whenever that is not running. */
#include "os/cleanup.h"
#include "os/clock.h"
#include "os/folder.h"
#include "os/site_layout.h"
#include "privileged/hook_requests.h"
#include "privileged/hook_search.h"
#include "privileged/node.h"
#include <errno.h>
#include <grp.h>
#include <math.h>
#include <poll.h>
#include <pwd.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <syslog.h>

#define BACKLOG 256
#define FIRST_FREE_FD 10

#define SEARCH_SEC 3600.0 /* for a job that never starts here, and has no epilog */
#define FIRST_PAUSE_SEC 0.02
#define LONGEST_PAUSE_SEC 5.0
#define TASK_HOOK_SEC 30.0
#define SENDER_MSEC 1000
#define USER_MONITOR_MSEC 15000
#define GATE_MSEC 50
#define NODE_CHECK_MSEC 2000
#define MONITOR_FDS 4

struct hook_process {
    struct hook_context context;
    struct hook_service service;
    uid_t owner;
    gid_t group;
    int program_fd, listen_fd, ledger_fd;
    int task_fd, epilog_fd, site_fd; /* connections; -1 for none */
    struct hook_message ending;
};

static _Noreturn void fail(const struct hook_context *context, const char *what) {
    syslog(LOG_WARNING, "hook prolog: job %s is not watched: %s", context->job_id, what);
    _exit(1);
}

/* The id -1 would tell setresuid to change nothing. */
static bool parse_id(const char *text, uint32_t *id) {
    char *end;
    unsigned long long number = strtoull(text, &end, 10);
    *id = (uint32_t)number;
    return *text >= '0' && *text <= '9' && !*end && number < UINT32_MAX;
}

static bool find_owner(struct hook_process *hook) {
    const struct hook_context *context = &hook->context;
    const struct passwd *user = *context->uid ? NULL : getpwnam(context->user);
    const struct group *group = *context->gid ? NULL : getgrnam(context->group);
    hook->owner = user ? user->pw_uid : 0;
    hook->group = group ? group->gr_gid : 0;
    return (user || parse_id(context->uid, &hook->owner)) &&
           (group || parse_id(context->gid, &hook->group)) && hook->owner != (uid_t)-1 &&
           hook->group != (gid_t)-1;
}

/* Only the owner and root can reach the socket, and only root can replace it. */
static void start_listening(struct hook_process *hook) {
    struct sockaddr_un address = {AF_UNIX};
    char folder[sizeof address.sun_path];
    struct stat status;
    const char *path = hook->context.socket_path;
    TEXT_SET(address.sun_path, "%s", path);
    TEXT_SET(folder, "%.*s", (int)(basename(path) - path - 1), path);
    if (folder_create(folder, 0755) < 0 || lstat(folder, &status) < 0 || !S_ISDIR(status.st_mode) ||
        status.st_uid != geteuid() || status.st_mode & (S_IWGRP | S_IWOTH))
        fail(&hook->context, "the socket's folder cannot be made, or others can change it");
    hook->listen_fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    unlink(path); /* left by an earlier start of a requeued job */
    if (bind(hook->listen_fd, (struct sockaddr *)&address, sizeof address) < 0 || chmod(path, 0600) < 0 ||
        chown(path, hook->owner, (gid_t)-1) < 0 || listen(hook->listen_fd, BACKLOG) < 0)
        fail(&hook->context, strerror(errno));
}

static void keep_node_running(const struct hook_process *hook) {
    if (hook->service.ledger && hook->epilog_fd < 0)
        node_keep_running(hook->context.node);
}

/* The job has a new cgroup or a new step, whose limits are to be set. */
static void wake_node(const struct hook_process *hook) {
    if (hook->service.ledger)
        utimensat(AT_FDCWD, ledger_job_path(hook->service.ledger).text, NULL, 0);
}

/* Only a process of our own user can end the job. Any other connection is never read. */
static void take_connection(struct hook_process *hook) {
    struct ucred peer;
    struct hook_message message;
    AUTO_CLOSE int fd = accept4(hook->listen_fd, NULL, NULL, SOCK_CLOEXEC);
    if (fd < 0 || getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) < 0)
        return;
    if (peer.uid == geteuid() && poll(&(struct pollfd){fd, POLLIN}, 1, SENDER_MSEC) == 1 &&
        hook_receive(fd, &message, MSG_PEEK) && message.kind == HOOK_END) {
        hook->ending = message;
        hook->epilog_fd = fd_take(&fd);
    } else if (hook->site_fd >= 0) {
        if (hook->service.ledger)
            hook->service.ledger->steps++;
        wake_node(hook);
    } else if (peer.uid == hook->owner) {
        fd_close(&hook->task_fd);
        hook->task_fd = fd_take(&fd);
    }
}

static void wait_for_connection(struct hook_process *hook, int pause_ms) {
    keep_node_running(hook);
    if (poll(&(struct pollfd){hook->listen_fd, POLLIN}, 1, pause_ms) > 0)
        take_connection(hook);
}

static bool find_job(struct hook_process *hook) {
    struct ledger_job *job = hook->service.ledger;
    bool is_found = hook_search(&hook->context, hook->owner);
    if (is_found && job && !job->is_found) {
        job->context = hook->context;
        __atomic_store_n(&job->is_found, true, __ATOMIC_RELEASE);
        wake_node(hook);
    }
    return is_found;
}

/* Where a hook runs before each task, it gets a while to connect, since only it has the job's environment. */
static bool await_job(struct hook_process *hook) {
    double start_sec = clock_monotonic_sec(), unseen_sec = 0;
    for (double age_sec = 0; hook->epilog_fd < 0 && age_sec < SEARCH_SEC;
         age_sec = clock_monotonic_sec() - start_sec) {
        if (!find_job(hook))
            unseen_sec = age_sec;
        else if (hook->task_fd >= 0 || !*hook->context.task_parent || age_sec > unseen_sec + TASK_HOOK_SEC)
            return true;
        double pause_sec = fmin(FIRST_PAUSE_SEC + age_sec / 10, LONGEST_PAUSE_SEC);
        wait_for_connection(hook, (int)(1000 * pause_sec));
    }
    return false;
}

/* The monitors start once the job may begin, so that they see its owner's limit and none of its wait. */
static bool await_gate(struct hook_process *hook) {
    struct ledger_job *job = hook->service.ledger;
    if (!job)
        return true;
    job->has_task_hook = hook->task_fd >= 0;
    while (hook->epilog_fd < 0 && !job->has_begun &&
           (job->is_top_up || access(ledger_gate_path(job).text, F_OK) == 0))
        wait_for_connection(hook, GATE_MSEC);
    return hook->epilog_fd < 0 || job->has_begun;
}

/* With a real group that differs from the effective one, the kernel lets nobody trace the program that comes
 * next. Else the owner could run code in a monitor, outside the job's cgroup. The monitor undoes this. */
static bool drop_privilege(const char *user, uid_t uid, gid_t gid) {
    if (geteuid() != 0)
        return true;
    return (*user ? initgroups(user, gid) : setgroups(0, NULL)) == 0 &&
           setresgid(gid == SITE_NOBODY ? SITE_NOBODY - 1 : SITE_NOBODY, gid, gid) == 0 &&
           setresuid(uid, uid, uid) == 0 && (uid == 0 || setuid(0) < 0);
}

/* `fds` become descriptors 3 to 6. Returns a pid, or -1. */
static pid_t start_monitor(const struct hook_process *hook, char *stage, const char *user, uid_t uid,
                           gid_t gid, int fds[MONITOR_FDS]) {
    int ends[2];
    pid_t pid = fork();
    if (pid != 0)
        return pid;
    for (int i = 0; i < MONITOR_FDS; i++)
        fds[i] = fcntl(fds[i], F_DUPFD_CLOEXEC, FIRST_FREE_FD);
    if (pipe2(ends, O_CLOEXEC) < 0 ||
        write(ends[1], &hook->context, sizeof hook->context) != sizeof hook->context ||
        dup2(ends[0], STDIN_FILENO) < 0)
        fail(&hook->context, strerror(errno));
    for (int i = 0; i < MONITOR_FDS; i++)
        dup2(fds[i] < 0 ? STDOUT_FILENO : fds[i], HOOK_PEER_FD + i);
    if (drop_privilege(user, uid, gid))
        fexecve(hook->program_fd, (char *[]){"headroom", "hook", stage, NULL}, environ);
    fail(&hook->context, "a monitor cannot be started without privilege");
}

/* Until the site monitor ends. It does so after the epilog, or when the job has long been gone. */
static void serve(struct hook_process *hook) {
    for (struct hook_message request;;) {
        struct pollfd sources[] = {{hook->site_fd, POLLIN},
                                   {hook->epilog_fd < 0 ? hook->listen_fd : -1, POLLIN}};
        if (poll(sources, COUNT_OF(sources), hook->service.ledger ? NODE_CHECK_MSEC : -1) == 0)
            keep_node_running(hook);
        if (sources[0].revents && !hook_receive(hook->site_fd, &request, 0))
            return;
        if (sources[0].revents) {
            struct hook_message reply = hook_serve(&hook->service, &request);
            hook_send(hook->site_fd, &reply);
        }
        if (sources[1].revents)
            take_connection(hook);
        if (sources[1].revents && hook->epilog_fd >= 0)
            hook_send(hook->site_fd, &hook->ending);
    }
}

static void prepare_service(struct hook_process *hook) {
    const struct passwd *account = getpwnam(SITE_ACCOUNT);
    struct hook_service *service = &hook->service;
    *service = (struct hook_service){&hook->context, service->ledger,
                                     .answer_fd = memfd_create("answer", MFD_CLOEXEC),
                                     .site_user = account ? account->pw_uid : SITE_NOBODY,
                                     .site_group = account ? account->pw_gid : SITE_NOBODY};
    if (geteuid() == 0 && (service->site_user == 0 || service->site_user == hook->owner))
        fail(&hook->context, "the site monitor's account must be neither root nor the job's owner");
}

static void follow_job(struct hook_process *hook) {
    int peers[2], site[2], alive[2];
    prepare_service(hook);
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, peers) < 0 ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, site) < 0 || pipe2(alive, O_CLOEXEC) < 0)
        fail(&hook->context, strerror(errno));
    pid_t user_monitor = start_monitor(hook, HOOK_USER_STAGE, hook->context.user, hook->owner, hook->group,
                                       (int[]){peers[0], hook->task_fd, alive[1], hook->ledger_fd});
    start_monitor(hook, HOOK_SITE_STAGE, "", hook->service.site_user, hook->service.site_group,
                  (int[]){peers[1], site[1], hook->service.answer_fd, hook->ledger_fd});
    int *passed[] = {&peers[0], &peers[1], &site[1], &alive[1], &hook->task_fd};
    for (size_t i = 0; i < COUNT_OF(passed); i++)
        fd_close(passed[i]);
    hook->site_fd = site[0];
    serve(hook);
    /* The owner can stop their monitor, which must not outlast the job for that. It is never reaped here, so
     * its pid cannot have gone to another process. */
    if (user_monitor > 0 && poll(&(struct pollfd){alive[0], POLLIN}, 1, USER_MONITOR_MSEC) == 0)
        kill(user_monitor, SIGKILL);
}

int main(void) {
    struct hook_process hook = {.task_fd = -1, .epilog_fd = -1, .site_fd = -1, .ledger_fd = -1};
    openlog("headroom", LOG_PID, LOG_USER);
    if (isatty(STDIN_FILENO) ||
        read(STDIN_FILENO, &hook.context, sizeof hook.context) != sizeof hook.context) {
        fputs("headroom-hook: only 'headroom hook prolog' of the same version can start this program\n",
              stderr);
        return 1;
    }
    umask(022);
    signal(SIGCHLD, SIG_DFL);
    hook.program_fd = fcntl(HOOK_PROGRAM_FD, F_DUPFD_CLOEXEC, FIRST_FREE_FD);
    close(HOOK_PROGRAM_FD);
    if (!find_owner(&hook))
        fail(&hook.context, "the scheduler names no user and group as its owner");
    if (hook.context.uses_ledger && (hook.service.ledger = ledger_join(&hook.context, hook.owner)))
        hook.ledger_fd = open(ledger_job_path(hook.service.ledger).text, O_RDONLY | O_CLOEXEC);
    keep_node_running(&hook);
    start_listening(&hook);
    /* The prolog returns when stdout closes. */
    if (dup2(open("/dev/null", O_RDWR | O_CLOEXEC), STDOUT_FILENO) >= 0 &&
        (hook.context.task || await_job(&hook)) && await_gate(&hook))
        follow_job(&hook);
    if (hook.epilog_fd < 0)
        unlink(hook.context.socket_path);
    return 0;
}
