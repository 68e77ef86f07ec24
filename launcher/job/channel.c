#include "job/channel.h"

#include "os/cleanup.h"
#include <errno.h>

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
