/* What happened to a job, kept for its record and told to whoever should hear: the terminal or a log, syslog,
 * and commands. A message never blocks for long, because the job may be waiting for its supervisor. */
#include "job/sampler.h"

#include "os/cleanup.h"
#include "os/process.h"
#include "text/message.h"
#include "text/units.h"
#include <fnmatch.h>
#include <poll.h>
#include <stdarg.h>
#include <string.h>

/* How long a line waits for a full pipe or a stopped terminal, in milliseconds. */
static const int patience_msec[] = {[VOLUME_NORMAL] = 10, [VOLUME_ALWAYS] = 1000};

/* The first decisions tell the most about a job, so a full journal drops later ones. */
#define KEPT_FIRST_EVENTS 50

static const char *const routine_kinds[] = {"raise", "lower", "hold", "pause", "resume", NULL};
static const char *const alarm_kinds[] = {"*_warning", "stall", "oom", "timeout", "kill", NULL};
static const char *const audited_kinds[] = {"raise", "lower",     "pause",  "resume", "oom",     "timeout",
                                            "kill",  "leftovers", "rescue", "resize", "requeue", NULL};

static bool is_among(const char *kind, const char *const *kinds) {
    while (*kinds && fnmatch(*kinds, kind, 0) != 0)
        kinds++;
    return *kinds;
}

static int output_fd(const struct journal *journal) {
    return journal->log_fd >= 0 ? journal->log_fd : STDERR_FILENO;
}

bool journal_shows(const struct journal *journal, enum volume volume) {
    return journal->log_fd >= 0 || volume >= (journal->is_quiet ? VOLUME_ALWAYS : VOLUME_NORMAL);
}

void journal_say(const struct journal *journal, enum volume volume, const char *format, ...) {
    char text[900];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    int fd = output_fd(journal);
    if (journal_shows(journal, volume) && poll(&(struct pollfd){fd, POLLOUT}, 1, patience_msec[volume]) == 1)
        message_write(fd, text);
}

void journal_run_command(const struct journal *journal, const char *command, const struct event *event) {
    char variables[5][JOURNAL_REASON_SIZE + 32];
    snprintf(variables[0], sizeof *variables, "HEADROOM_EVENT=%s", event->kind);
    snprintf(variables[1], sizeof *variables, "HEADROOM_MESSAGE=%s", event->reason);
    snprintf(variables[2], sizeof *variables, "HEADROOM_ID=%s", journal->job->id);
    snprintf(variables[3], sizeof *variables, "HEADROOM_NAME=%s",
             journal->job->name ? journal->job->name : "");
    snprintf(variables[4], sizeof *variables, "HEADROOM_PID=%d", journal->job_pid);
    char *extra[COUNT_OF(variables) + 1] = {0};
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        extra[i] = text_make_printable(variables[i]);
    char *argv[] = {"/bin/sh", "-c", (char *)command, NULL};
    pid_t pid = spawn_aside(argv, extra, output_fd(journal));
    if (pid < 0)
        journal_say(journal, VOLUME_NORMAL, "cannot run \"%s\": %s", command, strerror(-pid));
    else if (journal->excluded)
        pid_list_add(journal->excluded, pid);
}

static void make_room(struct journal *journal) {
    size_t gone = KEPT_FIRST_EVENTS;
    while (gone < journal->count && !is_among(journal->events[gone].kind, routine_kinds))
        gone++;
    gone = gone < journal->count ? gone : KEPT_FIRST_EVENTS;
    journal->count--;
    for (size_t i = gone; i < journal->count; i++) {
        journal->events[i] = journal->events[i + 1];
        journal->events[i].reason = memcpy(journal->reasons[i], journal->reasons[i + 1], JOURNAL_REASON_SIZE);
    }
}

void journal_add(struct journal *journal, enum volume volume, const struct event *event) {
    if (journal->count == RECORD_MAX_EVENTS)
        make_room(journal);
    snprintf(journal->reasons[journal->count], JOURNAL_REASON_SIZE, "%s", event->reason);
    journal->events[journal->count] = *event;
    journal->events[journal->count].reason = journal->reasons[journal->count];
    journal->count++;
    journal_say(journal, volume, "[%s] %s", elapsed_format(event->t_sec).text, event->reason);
    if (journal->to_syslog && is_among(event->kind, audited_kinds))
        syslog_send(is_among(event->kind, alarm_kinds), "%s uid=%u run=%s pid=%d: %s (job: %s)", event->kind,
                    getuid(), journal->job->id, journal->job_pid, event->reason,
                    journal->job->name ? journal->job->name : "");
    for (size_t i = 0; i < COUNT_OF(journal->commands) && is_among(event->kind, alarm_kinds); i++)
        if (journal->commands[i] && *journal->commands[i])
            journal_run_command(journal, journal->commands[i], event);
}
