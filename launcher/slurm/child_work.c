#include "slurm/child_work.h"

#include "os/cleanup.h"
#include "os/clock.h"
#include "os/descriptors.h"
#include "os/file.h"
#include <grp.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

/* The child has the whole queue in its memory, so its user must not be able to trace it. */
static bool drop_privilege(const struct child_work *work) {
    return !work->user || geteuid() != 0 ||
           (initgroups(work->user, work->gid) == 0 && setresgid(work->gid, work->gid, work->gid) == 0 &&
            setresuid(work->uid, work->uid, work->uid) == 0 && prctl(PR_SET_DUMPABLE, 0) == 0);
}

static bool read_all(int fd, char *bytes, size_t size, double patience_sec) {
    double until_sec = clock_monotonic_sec() + patience_sec;
    for (ssize_t count; size > 0; bytes += count, size -= (size_t)count) {
        int left_ms = (int)(1000 * fmax(until_sec - clock_monotonic_sec(), 0));
        if (poll(&(struct pollfd){fd, POLLIN}, 1, left_ms) < 1 || (count = read(fd, bytes, size)) <= 0)
            return false;
    }
    return true;
}

/* A child that is stuck on a dead file server is not waited for, and is reaped by a later call. */
bool child_work_run(const struct child_work *work, void *result, size_t size) {
    int ends[2];
    while (waitpid(-1, NULL, WNOHANG) > 0)
        continue;
    if (pipe2(ends, O_CLOEXEC) < 0)
        return false;
    pid_t pid = fork();
    if (pid == 0) {
        descriptors_keep_only(&ends[1], 1);
        descriptors_reserve_standard();
        signal(SIGCHLD, SIG_DFL);
        if (!drop_privilege(work))
            _exit(1);
        work->fill(result, work->context);
        _exit(file_write_all(ends[1], result, size) < 0);
    }
    close(ends[1]);
    bool is_whole = pid > 0 && read_all(ends[0], result, size, work->patience_sec);
    close(ends[0]);
    if (pid > 0 && kill(pid, SIGKILL) == 0)
        waitpid(pid, NULL, is_whole ? 0 : WNOHANG);
    return is_whole;
}
