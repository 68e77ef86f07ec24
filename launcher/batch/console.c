#include "batch/console.h"

#include "os/cleanup.h"
#include "os/clock.h"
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

#define CLEAR_LINE "\r\033[K"
#define BAR_CELLS 16
#define REDRAW_SEC 0.1

int console_open(struct console *console, bool quiet) {
    *console =
        (struct console){memfd_create("console", MFD_CLOEXEC), terminal_is_capable(STDERR_FILENO) && !quiet};
    return console->lock_fd < 0 ? -errno : 0;
}

void console_close(struct console *console) {
    console_take(console);
    console->has_bar = false;
    fd_close(&console->lock_fd);
}

void console_take(const struct console *console) {
    fcntl(console->lock_fd, F_SETLKW, &(struct flock){.l_type = F_WRLCK});
    if (console->has_bar)
        file_write_all(STDERR_FILENO, CLEAR_LINE, strlen(CLEAR_LINE));
}

void console_release(const struct console *console) {
    fcntl(console->lock_fd, F_SETLK, &(struct flock){.l_type = F_UNLCK});
}

void console_say(const struct console *console, const char *format, ...) {
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    console_take(console);
    message_print("%s", text);
    console_release(console);
}

/* The caller's stdout may be non-blocking. */
int console_copy(int from_fd, int to_fd) {
    char bytes[1 << 16];
    for (off_t offset = 0;;) {
        ssize_t length = pread(from_fd, bytes, sizeof bytes, offset);
        if (length > 0 && (length = write(to_fd, bytes, (size_t)length)) < 0 && errno == EAGAIN)
            poll(&(struct pollfd){to_fd, POLLOUT}, 1, -1);
        else if (length <= 0)
            return length < 0 ? -errno : 0;
        else
            offset += length;
    }
}

void console_draw(struct console *console, const struct task_list *list, double left_sec, const char *doing) {
    double now = clock_monotonic_sec();
    if (!console->has_bar || now - console->drawn_at < REDRAW_SEC || list->count == 0 ||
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
    console_release(console);
}
