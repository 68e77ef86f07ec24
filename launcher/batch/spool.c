#include "batch/spool.h"

#include "os/cleanup.h"
#include "os/descriptors.h"
#include "os/environment.h"
#include "os/file.h"
#include <errno.h>
#include <signal.h>

int spool_open(struct spool *spool, int to_fd) {
    int ends[2] = {-1, -1}, result = pipe2(ends, O_CLOEXEC) < 0 ? -errno : ends[1];
    spool->pipe_fd = ends[0];
    spool->to_fd = to_fd;
    spool->file_fd = -1;
    spool->file_bytes = spool->failure = 0;
    spool->held_bytes = 0;
    spool->is_direct = false;
    return result;
}

void spool_close(struct spool *spool) {
    fd_close(&spool->pipe_fd);
    fd_close(&spool->file_fd);
}

static int create_file(char path[PATH_MAX]) {
    snprintf(path, PATH_MAX, "%s/headroom-output-XXXXXX", environment_or("TMPDIR", "/tmp"));
    int fd = mkostemp(path, O_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

static bool move_to_file(struct spool *spool) {
    char path[PATH_MAX];
    if (spool->file_fd < 0 && (spool->file_fd = create_file(path)) >= 0)
        unlink(path);
    if (file_write_all(spool->file_fd, spool->bytes, spool->held_bytes) < 0)
        return false;
    spool->file_bytes += (off_t)spool->held_bytes;
    spool->held_bytes = 0;
    return true;
}

int spool_flush(struct spool *spool) {
    if (spool->failure == 0)
        spool->failure =
            console_copy(spool->to_fd, spool->file_fd, spool->file_bytes, spool->bytes, spool->held_bytes);
    fd_close(&spool->file_fd);
    spool->file_bytes = 0;
    spool->held_bytes = 0;
    return spool->failure;
}

/* Once it is direct, the task keeps the console's lock to its end, so that its output stays in one piece. */
void spool_read(struct spool *spool, const struct console *console) {
    if (spool->held_bytes == sizeof spool->bytes && (spool->is_direct || !move_to_file(spool))) {
        if (!spool->is_direct)
            console_lock(console);
        spool->is_direct = true;
        spool_flush(spool);
    }
    ssize_t length =
        read(spool->pipe_fd, spool->bytes + spool->held_bytes, sizeof spool->bytes - spool->held_bytes);
    if (length > 0 && spool->failure == 0)
        spool->held_bytes += (size_t)length;
    else
        fd_close(&spool->pipe_fd);
}

static _Noreturn void copy_until_closed(int pipe_fd, int file_fd, const char *path) {
    char bytes[4096];
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGXFSZ);
    setsid();
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    descriptors_keep_only((int[]){pipe_fd, file_fd}, 2);
    for (ssize_t length; (length = read(pipe_fd, bytes, sizeof bytes)) > 0;)
        file_write_all(file_fd, bytes, (size_t)length);
    if (lseek(file_fd, 0, SEEK_CUR) == 0)
        unlink(path);
    _exit(0);
}

/* The pipe is read even without a file, or its writer would get SIGPIPE. */
int spool_detach(const struct spool *spool, char path[PATH_MAX]) {
    AUTO_CLOSE int file_fd = create_file(path);
    pid_t pid = fork();
    if (pid == 0)
        copy_until_closed(spool->pipe_fd, file_fd, path);
    return pid < 0 ? -errno : file_fd < 0 ? file_fd : 0;
}
