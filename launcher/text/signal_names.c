/* Signals, as users type them and as they read best. */
#include "text/units.h"

#include "os/cleanup.h"

#include <signal.h>
#include <strings.h>

static const char *const names[] = {
    [SIGHUP] = "HUP",   [SIGINT] = "INT",   [SIGQUIT] = "QUIT", [SIGILL] = "ILL",     [SIGTRAP] = "TRAP",
    [SIGABRT] = "ABRT", [SIGBUS] = "BUS",   [SIGFPE] = "FPE",   [SIGKILL] = "KILL",   [SIGUSR1] = "USR1",
    [SIGSEGV] = "SEGV", [SIGUSR2] = "USR2", [SIGPIPE] = "PIPE", [SIGALRM] = "ALRM",   [SIGTERM] = "TERM",
    [SIGCONT] = "CONT", [SIGSTOP] = "STOP", [SIGTSTP] = "TSTP", [SIGURG] = "URG",     [SIGXCPU] = "XCPU",
    [SIGXFSZ] = "XFSZ", [SIGPROF] = "PROF", [SIGSYS] = "SYS",   [SIGWINCH] = "WINCH", [SIGVTALRM] = "VTALRM",
    [SIGCHLD] = "CHLD", [SIGTTIN] = "TTIN", [SIGTTOU] = "TTOU", [SIGIO] = "IO",       [SIGPWR] = "PWR",
};

const char *signal_name(int signal) {
    return signal > 0 && (size_t)signal < COUNT_OF(names) && names[signal] ? names[signal] : "RT";
}

int signal_parse(const char *text) {
    char *end;
    long number = strtol(text, &end, 10);
    if (*end == '\0')
        return number > 0 && number <= SIGRTMAX ? (int)number : 0;
    text += strncasecmp(text, "SIG", 3) == 0 ? 3 : 0;
    for (size_t i = 1; i < COUNT_OF(names); i++)
        if (names[i] && strcasecmp(text, names[i]) == 0)
            return (int)i;
    return 0;
}
