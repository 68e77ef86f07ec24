/* The unprivileged side of the setuid helper. The job's first process executes the helper, which gives it a
 * cgroup, drops privilege and executes headroom's exec stage. Meanwhile the job's arguments and environment,
 * and the state that a setuid exec disturbs, wait in a memfd that the helper never reads. */
#include "job/launch.h"

#include "os/cleanup.h"
#include "os/file.h"
#include "policy/helper_protocol.h"
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/wait.h>

#define EXEC_STATE_FD (HELPER_CHANNEL_FD + 1)
#define FIRST_FREE_FD (EXEC_STATE_FD + 1)
#define EXEC_STATE_MAGIC 0x48524c01U
#define QUERY_PERSONALITY 0xffffffffUL

/* The strings follow: the seccomp list, the arguments, then the environment. */
struct exec_header {
    uint32_t magic;
    int moved_fds[FIRST_FREE_FD]; /* of the job's descriptors with these numbers; -1 if it has none */
    sigset_t blocked;
    bool ignores_sigchld;
    unsigned seccomp_profiles;
    struct rlimit stack;   /* a setuid exec caps it */
    int personality;       /* a setuid exec clears parts of it */
    cpu_set_t affinity[8]; /* a move to another cpuset resets it */
    size_t argument_count, variable_count;
};

static int write_strings(int fd, char *const *strings, size_t *count) {
    int result = 0;
    for (*count = 0; result == 0 && strings && strings[*count]; ++*count)
        result = file_write_all(fd, strings[*count], strlen(strings[*count]) + 1);
    return result;
}

static int write_exec_state(int fd, struct exec_header *header, const struct launch *launch) {
    const char *calls = launch->seccomp_calls ? launch->seccomp_calls : "";
    lseek(fd, sizeof *header, SEEK_SET);
    int result = file_write_all(fd, calls, strlen(calls) + 1);
    if (result == 0)
        result = write_strings(fd, launch->argv, &header->argument_count);
    if (result == 0)
        result = write_strings(fd, environ, &header->variable_count);
    return result == 0 && pwrite(fd, header, sizeof *header, 0) != sizeof *header ? -EIO : result;
}

/* Puts the channel and the memfd on their fixed descriptors, moving aside any that the job inherits there. */
static int exec_state_pack(const struct launch *launch, int channel) {
    struct exec_header header = {
        EXEC_STATE_MAGIC, .blocked = launch->blocked, .ignores_sigchld = launch->ignores_sigchld,
        .seccomp_profiles = launch->seccomp_profiles, .personality = personality(QUERY_PERSONALITY)};
    getrlimit(RLIMIT_STACK, &header.stack);
    sched_getaffinity(0, sizeof header.affinity, header.affinity);
    for (int fd = 0; fd < FIRST_FREE_FD; fd++) {
        bool is_inherited = fcntl(fd, F_GETFD) == 0;
        header.moved_fds[fd] = !is_inherited            ? -1
                               : fd < HELPER_CHANNEL_FD ? fd
                                                        : fcntl(fd, F_DUPFD, FIRST_FREE_FD);
        if (is_inherited && header.moved_fds[fd] < 0)
            return -errno;
    }
    int exec_state = fcntl(memfd_create("headroom-job", MFD_CLOEXEC), F_DUPFD_CLOEXEC, FIRST_FREE_FD);
    channel = fcntl(channel, F_DUPFD_CLOEXEC, FIRST_FREE_FD);
    if (dup2(channel, HELPER_CHANNEL_FD) < 0 || dup2(exec_state, EXEC_STATE_FD) < 0)
        return -errno;
    return write_exec_state(EXEC_STATE_FD, &header, launch);
}

static char **read_strings(char **next, const char *end, size_t count) {
    char **strings = count <= (size_t)(end - *next) ? calloc(count + 1, sizeof *strings) : NULL;
    for (size_t i = 0; strings && i < count && *next < end; i++) {
        strings[i] = *next;
        *next += strlen(*next) + 1;
    }
    return strings;
}

static void restore_state(const struct exec_header *header) {
    cpu_set_t now[COUNT_OF(header->affinity)] = {0};
    for (int fd = 0; fd < FIRST_FREE_FD; fd++) {
        if (header->moved_fds[fd] < 0) {
            close(fd);
        } else if (header->moved_fds[fd] != fd) {
            dup2(header->moved_fds[fd], fd);
            close(header->moved_fds[fd]);
        }
    }
    setrlimit(RLIMIT_STACK, &header->stack);
    personality((unsigned long)header->personality);
    if (sched_getaffinity(0, sizeof now, now) == 0 && memcmp(now, header->affinity, sizeof now) != 0)
        sched_setaffinity(0, sizeof now, header->affinity);
}

/* Puts everything back as it was, and returns the channel. What it fills in lasts until the next exec. */
static int exec_state_unpack(struct launch *launch) {
    struct stat file;
    if (fstat(EXEC_STATE_FD, &file) < 0 || file.st_size <= (off_t)sizeof(struct exec_header))
        return -EINVAL;
    struct exec_header *header =
        mmap(NULL, (size_t)file.st_size, PROT_READ | PROT_WRITE, MAP_PRIVATE, EXEC_STATE_FD, 0);
    if (header == MAP_FAILED || header->magic != EXEC_STATE_MAGIC ||
        ((char *)header)[file.st_size - 1] != '\0')
        return -EINVAL;
    char *calls = (char *)(header + 1), *next = calls + strlen(calls) + 1,
         *end = (char *)header + file.st_size;
    *launch = (struct launch){read_strings(&next, end, header->argument_count), header->blocked,
                              header->ignores_sigchld, header->seccomp_profiles, calls};
    environ = read_strings(&next, end, header->variable_count);
    int channel = fcntl(HELPER_CHANNEL_FD, F_DUPFD_CLOEXEC, FIRST_FREE_FD);
    if (!launch->argv || !launch->argv[0] || !environ || channel < 0)
        return -ENOMEM;
    restore_state(header);
    return channel;
}

struct refusal {
    const char *text;
    enum obstacle obstacle;
};

static const struct refusal refusals[HELPER_OUTCOME_COUNT] = {
    [HELPER_BAD_REQUEST] = {"it is of another version", OBSTACLE_OTHER_VERSION},
    [HELPER_NOT_ROOT] = {"it did not get root's privilege", OBSTACLE_FILE_MODE},
    [HELPER_NO_TABLE] = {"the site is not set up, or others than root can change its table", OBSTACLE_SITE},
    [HELPER_USER_REFUSED] = {"the policy does not let this user use it", OBSTACLE_POLICY},
    [HELPER_CGROUP_REFUSED] = {"the policy's helper_cgroups does not list the caller's cgroup",
                               OBSTACLE_POLICY},
    [HELPER_LIMIT_NOT_COPIED] = {"the caller's cgroup has a limit that the job would escape",
                                 OBSTACLE_OWN_LIMIT},
    [HELPER_NO_SITE_TREE] = {"the site's cgroup tree is missing", OBSTACLE_SITE},
    [HELPER_TOO_MANY_JOBS] = {"this user already has the policy's user_max_jobs", OBSTACLE_POLICY},
};

/* Has no text if the helper should be able to run. */
static struct refusal check_helper(void) {
    struct stat file;
    struct statvfs mount;
    if (stat(HEADROOM_HELPER_PATH, &file) < 0 || statvfs(HEADROOM_HELPER_PATH, &mount) < 0)
        return (struct refusal){"the helper is not installed", OBSTACLE_NOT_INSTALLED};
    if (access(HEADROOM_HELPER_PATH, X_OK) < 0)
        return (struct refusal){"this user may not execute the helper", OBSTACLE_FILE_MODE};
    if (geteuid() == 0)
        return (struct refusal){0};
    if (!(file.st_mode & S_ISUID) || file.st_uid != 0)
        return (struct refusal){"the helper is not setuid root", OBSTACLE_FILE_MODE};
    if (mount.f_flag & ST_NOSUID)
        return (struct refusal){"the helper is on a nosuid mount", OBSTACLE_NOSUID};
    if (prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1)
        return (struct refusal){"no_new_privs is set, which disables the helper", OBSTACLE_NO_NEW_PRIVS};
    return (struct refusal){0};
}

/* Runs in the child. The helper never waits for its request, so the child waits until that is there. */
static int execute_helper(const struct launch *launch, int channel, void *context) {
    (void)context;
    poll(&(struct pollfd){channel, POLLIN}, 1, -1);
    int result = launch ? exec_state_pack(launch, channel)
                        : dup2(fcntl(channel, F_DUPFD_CLOEXEC, HELPER_CHANNEL_FD + 1), HELPER_CHANNEL_FD);
    if (result >= 0)
        execve(HEADROOM_HELPER_PATH, (char *[]){"headroom-helper", NULL}, (char *[]){NULL});
    _exit(EXIT_OWN_FAILURE);
}

static int call_helper(const struct launch *launch, enum helper_operation operation, struct child *child) {
    struct helper_request request = {HELPER_MAGIC, operation};
    int result = launch_fork(launch, execute_helper, NULL, child);
    if (result == 0 && send(child->channel, &request, sizeof request, MSG_NOSIGNAL) < 0)
        shutdown(child->channel, SHUT_WR);
    return result;
}

static int receive_reply(int channel, int control_fds[CONTROL_COUNT], enum obstacle *obstacle,
                         struct error *error) {
    struct helper_reply reply;
    _Alignas(struct cmsghdr) char space[CMSG_SPACE(CONTROL_COUNT * sizeof(int))];
    struct msghdr message = {.msg_iov = &(struct iovec){&reply, sizeof reply},
                             .msg_iovlen = 1,
                             .msg_control = space,
                             .msg_controllen = sizeof space};
    if (recvmsg(channel, &message, MSG_CMSG_CLOEXEC) != sizeof reply || reply.outcome >= HELPER_OUTCOME_COUNT)
        return error_set(error, -EPROTO, "the helper did not answer");
    const struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    size_t count = header ? (header->cmsg_len - CMSG_LEN(0)) / sizeof(int) : 0;
    for (size_t i = 0, next = 0; i < CONTROL_COUNT && next < count; i++)
        if (reply.controls & 1U << i)
            memcpy(&control_fds[i], CMSG_DATA(header) + next++ * sizeof(int), sizeof(int));
    *obstacle = refusals[reply.outcome].obstacle;
    if (reply.outcome == HELPER_KERNEL_REFUSED)
        return error_errno(error, reply.code > 0 ? -reply.code : -EIO, "the helper failed");
    return reply.outcome ? error_set(error, -EPERM, "the helper refused: %s", refusals[reply.outcome].text)
                         : 0;
}

int helper_client_start(const struct launch *launch, struct child *child, int control_fds[CONTROL_COUNT],
                        enum obstacle *obstacle, struct error *error) {
    struct refusal refusal = check_helper();
    *obstacle = refusal.obstacle;
    if (refusal.text)
        return error_set(error, -EPERM, "%s", refusal.text);
    int result = call_helper(launch, HELPER_CREATE, child);
    if (result < 0)
        return error_errno(error, result, "cannot start the helper");
    if ((result = receive_reply(child->channel, control_fds, obstacle, error)) == 0 &&
        (result = launch_await(child)) < 0)
        error_errno(error, result, "the helper could not pass on to " HEADROOM_PROGRAM_PATH);
    if (result == 0)
        return 0;
    launch_abandon(child);
    for (int i = 0; i < CONTROL_COUNT; i++)
        fd_close(&control_fds[i]);
    return result;
}

void helper_client_tidy(void) {
    struct child child;
    if (check_helper().text || call_helper(NULL, HELPER_TIDY, &child) < 0)
        return;
    waitpid(child.pid, NULL, 0);
    fd_close(&child.channel);
}

void helper_client_finish(void) {
    struct launch launch;
    int channel = exec_state_unpack(&launch);
    if (channel >= 0)
        launch_finish(&launch, channel);
}
