/* What happened to a job, kept for its record and told to whoever should hear: the terminal or a log, syslog,
 * and commands. Telling never blocks, because a job may be waiting for its supervisor. */
#pragma once

#include "history/record.h"
#include "os/process.h"

#define JOURNAL_REASON_SIZE 400

enum volume {
    VOLUME_SILENT, /* only recorded, and in a log */
    VOLUME_NORMAL,
    VOLUME_ALWAYS, /* explains an exit status, so even --quiet shows it */
};

struct journal {
    bool is_quiet, to_syslog;
    int log_fd;              /* takes every line in place of stderr; -1 for none */
    const char *commands[2]; /* shell lines to run on a warning or a kill; each may be NULL */
    const struct hr_job *job;
    pid_t job_pid;
    struct pid_list *excluded; /* learns of each command started, which is not part of the job */
    size_t count;
    struct event events[RECORD_MAX_EVENTS];
    char reasons[RECORD_MAX_EVENTS][JOURNAL_REASON_SIZE];
};

/* Whether a line of this volume goes anywhere. */
bool journal_shows(const struct journal *journal, enum volume volume);

/* A line that is no event. */
void journal_say(const struct journal *journal, enum volume volume, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Copies the event, whose kind must be a literal. When the journal is full, routine events make way. */
void journal_add(struct journal *journal, enum volume volume, const struct event *event);

/* Starts a shell line in the background, with the event in its environment. */
void journal_run_command(const struct journal *journal, const char *command, const struct event *event);
