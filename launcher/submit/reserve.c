#include "submit/reserve.h"

#include "os/cleanup.h"
#include "os/descriptors.h"
#include "os/file.h"
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>

/* It sends a byte once it is ready. All of its signals are blocked, as the guard's are. */
static _Noreturn void hold_memory(int fd) {
    descriptors_keep_only(&fd, 1);
    prctl(PR_SET_NAME, "hr-reserve");
    if (file_write(AT_FDCWD, "/proc/self/oom_score_adj", "1000") == 0 &&
        mmap(NULL, RESERVE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1,
             0) != MAP_FAILED &&
        write(fd, "", 1) == 1)
        poll(&(struct pollfd){fd}, 1, -1);
    _exit(0);
}

/* With O_ASYNC the kernel signals a pipe's owner when its last writer closes it. */
bool reserve_hold(struct reserve *reserve, pid_t group) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return false;
    *reserve = (struct reserve){fork(), ends[0]};
    if (reserve->pid == 0)
        hold_memory(ends[1]);
    close(ends[1]);
    if (read(reserve->fd, &(char){0}, 1) != 1 || fcntl(reserve->fd, F_SETOWN, -group) < 0 ||
        fcntl(reserve->fd, F_SETSIG, SIGKILL) < 0 || fcntl(reserve->fd, F_SETFL, O_ASYNC) < 0)
        reserve_release(reserve);
    return reserve->fd >= 0;
}

bool reserve_is_lost(const struct reserve *reserve) {
    return poll(&(struct pollfd){reserve->fd}, 1, 0) == 1;
}

/* The process ends when its pipe has no reader. */
void reserve_release(struct reserve *reserve) {
    fd_close(&reserve->fd);
}
