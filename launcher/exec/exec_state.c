#include "exec/exec_state.h"

#include "os/cleanup.h"
#include "os/file.h"
#include "policy/helper_protocol.h"
#include <errno.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/resource.h>
#include <sys/stat.h>

#define EXEC_STATE_FD (HELPER_CHANNEL_FD + 1)
#define FIRST_FREE_FD (EXEC_STATE_FD + 1)
#define EXEC_STATE_MAGIC 0x48524c01U
#define QUERY_PERSONALITY 0xffffffffUL

/* The strings follow: the seccomp list, the arguments, then the environment. */
struct label {
    uint32_t magic;
    int whereabouts[FIRST_FREE_FD]; /* of the job's descriptors with these numbers; -1 if it has none */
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

static int write_exec_state(int fd, struct label *label, const struct launch *launch) {
    const char *calls = launch->seccomp_calls ? launch->seccomp_calls : "";
    lseek(fd, sizeof *label, SEEK_SET);
    int result = file_write_all(fd, calls, strlen(calls) + 1);
    if (result == 0)
        result = write_strings(fd, launch->argv, &label->argument_count);
    if (result == 0)
        result = write_strings(fd, environ, &label->variable_count);
    return result == 0 && pwrite(fd, label, sizeof *label, 0) != sizeof *label ? -EIO : result;
}

int exec_state_pack(const struct launch *launch, int channel) {
    struct label label = {
        EXEC_STATE_MAGIC, .blocked = launch->blocked, .ignores_sigchld = launch->ignores_sigchld,
        .seccomp_profiles = launch->seccomp_profiles, .personality = personality(QUERY_PERSONALITY)};
    getrlimit(RLIMIT_STACK, &label.stack);
    sched_getaffinity(0, sizeof label.affinity, label.affinity);
    for (int fd = 0; fd < FIRST_FREE_FD; fd++) {
        bool is_inherited = fcntl(fd, F_GETFD) == 0;
        label.whereabouts[fd] = !is_inherited            ? -1
                                : fd < HELPER_CHANNEL_FD ? fd
                                                         : fcntl(fd, F_DUPFD, FIRST_FREE_FD);
        if (is_inherited && label.whereabouts[fd] < 0)
            return -errno;
    }
    int exec_state = fcntl(memfd_create("headroom-job", MFD_CLOEXEC), F_DUPFD_CLOEXEC, FIRST_FREE_FD);
    channel = fcntl(channel, F_DUPFD_CLOEXEC, FIRST_FREE_FD);
    if (dup2(channel, HELPER_CHANNEL_FD) < 0 || dup2(exec_state, EXEC_STATE_FD) < 0)
        return -errno;
    return write_exec_state(EXEC_STATE_FD, &label, launch);
}

static char **read_strings(char **next, const char *end, size_t count) {
    char **strings = count <= (size_t)(end - *next) ? calloc(count + 1, sizeof *strings) : NULL;
    for (size_t i = 0; strings && i < count && *next < end; i++) {
        strings[i] = *next;
        *next += strlen(*next) + 1;
    }
    return strings;
}

static void restore_state(const struct label *label) {
    cpu_set_t now[COUNT_OF(label->affinity)] = {0};
    for (int fd = 0; fd < FIRST_FREE_FD; fd++) {
        if (label->whereabouts[fd] < 0) {
            close(fd);
        } else if (label->whereabouts[fd] != fd) {
            dup2(label->whereabouts[fd], fd);
            close(label->whereabouts[fd]);
        }
    }
    setrlimit(RLIMIT_STACK, &label->stack);
    personality((unsigned long)label->personality);
    if (sched_getaffinity(0, sizeof now, now) == 0 && memcmp(now, label->affinity, sizeof now) != 0)
        sched_setaffinity(0, sizeof now, label->affinity);
}

int exec_state_unpack(struct launch *launch) {
    struct stat file;
    if (fstat(EXEC_STATE_FD, &file) < 0 || file.st_size <= (off_t)sizeof(struct label))
        return -EINVAL;
    struct label *label =
        mmap(NULL, (size_t)file.st_size, PROT_READ | PROT_WRITE, MAP_PRIVATE, EXEC_STATE_FD, 0);
    if (label == MAP_FAILED || label->magic != EXEC_STATE_MAGIC || ((char *)label)[file.st_size - 1] != '\0')
        return -EINVAL;
    char *calls = (char *)(label + 1), *next = calls + strlen(calls) + 1, *end = (char *)label + file.st_size;
    *launch = (struct launch){read_strings(&next, end, label->argument_count), label->blocked,
                              label->ignores_sigchld, label->seccomp_profiles, calls};
    environ = read_strings(&next, end, label->variable_count);
    int channel = fcntl(HELPER_CHANNEL_FD, F_DUPFD_CLOEXEC, FIRST_FREE_FD);
    if (!launch->argv || !launch->argv[0] || !environ || channel < 0)
        return -ENOMEM;
    restore_state(label);
    return channel;
}
