/* The batch's stdout and stderr, which one task at a time may write, with a progress bar on a terminal. */
#include "batch/tasks.h"

#include "os/cleanup.h"
#include "os/clock.h"
#include "os/descriptors.h"
#include "os/environment.h"
#include "os/file.h"
#include "report/terminal.h"
#include "text/units.h"
#include <errno.h>
#include <math.h>
#include <poll.h>
#include <stdarg.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>

#define CLEAR_LINE "\r\033[K"
#define BAR_CELLS 16
#define REDRAW_SEC 0.1

int console_open(struct console *console, bool quiet) {
    *console =
        (struct console){memfd_create("console", MFD_CLOEXEC), terminal_is_capable(STDERR_FILENO) && !quiet};
    return console->lock_fd < 0 ? -errno : 0;
}

void console_close(struct console *console) {
    console_lock(console);
    console->has_bar = false;
    fd_close(&console->lock_fd);
}

void console_lock(const struct console *console) {
    fcntl(console->lock_fd, F_SETLKW, &(struct flock){.l_type = F_WRLCK});
    if (console->has_bar)
        file_write_all(STDERR_FILENO, CLEAR_LINE, strlen(CLEAR_LINE));
}

void console_unlock(const struct console *console) {
    fcntl(console->lock_fd, F_SETLK, &(struct flock){.l_type = F_UNLCK});
}

void console_print(const struct console *console, const char *format, ...) {
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    console_lock(console);
    message_print("%s", text);
    console_unlock(console);
}

/* The caller's stdout may be non-blocking. */
static int write_counted(int fd, const char *bytes, size_t size, off_t *written_bytes) {
    for (const char *end = bytes + size; bytes < end;) {
        ssize_t length = write(fd, bytes, (size_t)(end - bytes));
        if (length < 0 && errno != EAGAIN)
            return -errno;
        if (length < 0)
            poll(&(struct pollfd){fd, POLLOUT}, 1, -1);
        bytes += MAX(length, 0);
        *written_bytes += MAX(length, 0);
    }
    return 0;
}

static int copy_file(int to_fd, int file_fd, off_t file_bytes, off_t *written_bytes) {
    char bytes[1 << 16];
    int result = 0;
    while (result == 0 && *written_bytes < file_bytes) {
        size_t wanted = (size_t)MIN(file_bytes - *written_bytes, (off_t)sizeof bytes);
        ssize_t length = pread(file_fd, bytes, wanted, *written_bytes);
        result = length > 0 ? write_counted(to_fd, bytes, (size_t)length, written_bytes) : -EIO;
    }
    return result;
}

static off_t regular_size(int fd) {
    struct stat status;
    return fstat(fd, &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : -1;
}

/* A network file system may report a full disk or quota only when a descriptor is closed. */
static int check_written(int fd) {
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    return copy >= 0 && close(copy) < 0 ? -errno : 0;
}

int console_copy(int to_fd, int file_fd, off_t file_bytes, const char *bytes, size_t size) {
    if (file_bytes == 0 && size == 0)
        return 0;
    /* A closed stdout was replaced by descriptors_reserve_standard, whose /dev/null is close-on-exec. */
    if (to_fd == STDOUT_FILENO && fcntl(to_fd, F_GETFD) != 0)
        return -EBADF;
    off_t start = regular_size(to_fd), written_bytes = 0;
    int result = file_bytes > 0 ? copy_file(to_fd, file_fd, file_bytes, &written_bytes) : 0;
    if (result == 0 && size > 0)
        result = write_counted(to_fd, bytes, size, &written_bytes);
    if (result == 0 && start >= 0)
        result = check_written(to_fd);
    if (result < 0 && start >= 0 && regular_size(to_fd) == start + written_bytes &&
        ftruncate(to_fd, start) == 0)
        lseek(to_fd, start, SEEK_SET);
    return result;
}

static bool is_in_background(void) {
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    return foreground > 0 && foreground != getpgrp();
}

void console_draw(struct console *console, const struct task_list *list, double left_sec, const char *doing) {
    double now = clock_monotonic_sec();
    if (!console->has_bar || now - console->drawn_at < REDRAW_SEC || list->count == 0 || is_in_background() ||
        fcntl(console->lock_fd, F_SETLK, &(struct flock){.l_type = F_WRLCK}) < 0)
        return;
    size_t failed = list->in_state[TASK_FAILED], done = list->in_state[TASK_COMPLETED] + failed;
    char cells[BAR_CELLS + 1] = "", failures[48] = "", end[96] = "", line[256];
    for (size_t i = 0; i < BAR_CELLS; i++)
        cells[i] = i < done * BAR_CELLS / list->count ? '#' : '.';
    if (failed > 0)
        snprintf(failures, sizeof failures, ", %zu failed", failed);
    if (isfinite(left_sec))
        snprintf(end, sizeof end, ", about %s left", duration_format(ceil(left_sec)).text);
    snprintf(line, sizeof line, "[%s] %zu/%zu%s%s, %s", cells, done, list->count, failures, end, doing);
    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    dprintf(STDERR_FILENO, CLEAR_LINE "%.*s", (window.ws_col ? window.ws_col : 80) - 1, line);
    console->drawn_at = now;
    console_unlock(console);
}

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

/* Once the spool passes output on as it comes, the task keeps the console's lock to its end, so that its
 * output stays in one piece. */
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
    sigset_t blocked = signal_set((int[]){SIGXFSZ, 0});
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
