#include "job/exec_state.h"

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

int exec_state_pack(const struct launch *launch, int channel) {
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

int exec_state_unpack(struct launch *launch) {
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
