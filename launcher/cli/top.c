#include "cli/commands.h"
#include "os/cleanup.h"
#include "report/live.h"
#include <errno.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <termios.h>

#define ENTER_SCREEN "\033[?1049h\033[?25l"
#define LEAVE_SCREEN "\033[?25h\033[?1049l"

struct top_options {
    double interval_sec;
    bool once;
};

static const struct option_spec options[] = {
    {"interval", OPTION_DURATION, offsetof(struct top_options, interval_sec), "DURATION",
     "time between updates (default: 1s)"},
    {"once", OPTION_FLAG, offsetof(struct top_options, once), NULL, "print the table once, as into a pipe"},
    {0},
};

struct screen {
    struct termios saved;
    bool has_keyboard;
    int signal_fd;
};

static void screen_enter(struct screen *screen) {
    screen->has_keyboard = tcgetattr(STDIN_FILENO, &screen->saved) == 0;
    struct termios keys = screen->saved;
    keys.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    keys.c_cc[VMIN] = 1;
    if (screen->has_keyboard)
        tcsetattr(STDIN_FILENO, TCSANOW, &keys);
    fputs(ENTER_SCREEN, stdout);
}

static void screen_leave(const struct screen *screen) {
    fputs(LEAVE_SCREEN, stdout);
    fflush(stdout);
    if (screen->has_keyboard)
        tcsetattr(STDIN_FILENO, TCSANOW, &screen->saved);
}

/* Each line overwrites the last frame's, since clearing the screen first would flicker. */
static int draw(struct error *error) {
    struct terminal terminal = terminal_detect();
    AUTO_FREE char *frame = NULL;
    size_t size;
    if (!(terminal.out = open_memstream(&frame, &size)))
        return error_set(error, -ENOMEM, "out of memory");
    int result = live_print(&terminal, terminal.rows - 1, error);
    fclose(terminal.out);
    fputs("\033[H", stdout);
    for (char *rest = frame, *line; (line = strsep(&rest, "\n"));)
        printf(rest ? "\033[2K%s\n" : "\033[J%s", line);
    fflush(stdout);
    return result;
}

/* Returns false when it is time to leave. */
static bool wait_for_next(struct screen *screen, double interval_sec) {
    struct pollfd sources[] = {{screen->signal_fd, POLLIN},
                               {screen->has_keyboard ? STDIN_FILENO : -1, POLLIN}};
    struct signalfd_siginfo received;
    char key;
    poll(sources, COUNT_OF(sources), (int)fmin(ceil(interval_sec * 1000), 3600000));
    if (sources[1].revents && (read(STDIN_FILENO, &key, 1) <= 0 || key == 'q' || key == 'Q'))
        return false;
    if (!sources[0].revents || read(screen->signal_fd, &received, sizeof received) < 0)
        return true;
    if (received.ssi_signo == SIGTSTP) {
        screen_leave(screen);
        raise(SIGSTOP);
        screen_enter(screen);
    }
    return received.ssi_signo == SIGTSTP || received.ssi_signo == SIGWINCH;
}

static int watch(double interval_sec, struct error *error) {
    static const int watched[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGWINCH};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(watched); i++)
        sigaddset(&signals, watched[i]);
    AUTO_CLOSE int signal_fd = signalfd(-1, &signals, SFD_CLOEXEC);
    if (signal_fd < 0)
        return error_errno(error, -errno, "cannot watch for signals");
    sigprocmask(SIG_BLOCK, &signals, NULL);
    struct screen screen = {.signal_fd = signal_fd};
    int result;
    screen_enter(&screen);
    while ((result = draw(error)) == 0 && wait_for_next(&screen, interval_sec))
        ;
    screen_leave(&screen);
    return result;
}

static int top_main(int argc, char **argv) {
    struct top_options settings = {.interval_sec = 1};
    if (*options_parse(&command_top, argc, argv, &settings))
        return options_refuse(&command_top, "top takes no operand");
    struct terminal terminal = terminal_detect();
    struct error error;
    bool once = settings.once || !terminal_is_capable(STDOUT_FILENO);
    return command_conclude(once ? live_print(&terminal, 0, &error) : watch(settings.interval_sec, &error),
                            &error);
}

const struct command command_top = {
    .name = "top",
    .summary = "Watch the running jobs: need, grant, forecast end and risk",
    .options = options,
    .main = top_main,
};
