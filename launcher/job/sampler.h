/* A job's samples: when to take them, what to decide from them, and what to say and record. */
#pragma once

#include "history/record.h"
#include "job/effective_limits.h"
#include "job/probe/probe.h"
#include "job/probe/shared_limit.h"
#include "os/process.h"
#include <stdbool.h>
#include <stddef.h>

/* interval.c */

struct interval {
    double interval_sec;
    double last_sec, last_need_bytes, last_cache_bytes;
};

struct interval_inputs {
    double elapsed_sec;
    double need_bytes, cache_bytes;
    /* How soon the job's use of files, and a possible stall, call for a sample; 0 if they do not. */
    double file_wait_sec, stall_wait_sec;
    double grant_bytes, ceiling_bytes;
    bool is_only_limit; /* nothing but sampling enforces the ceiling */
    bool kernel_wakes;  /* the kernel reports growth between samples */
    size_t processes;   /* that each sample has to look at */
    double cost_sec;    /* the processor time that this sample took */
};

double interval_next_sec(struct interval *interval, const struct interval_inputs *now);

/* journal.c */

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

/* Prints a line that is not recorded as an event. */
void journal_say(const struct journal *journal, enum volume volume, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Copies the event, whose kind must be a literal. When the journal is full, routine events make way. */
void journal_add(struct journal *journal, enum volume volume, const struct event *event);

/* Starts a shell line in the background, with the event in its environment. */
void journal_run_command(const struct journal *journal, const char *command, const struct event *event);

/* sampler.c */

struct sampler {
    struct probe *probe;
    struct journal *journal;
    struct effective_limits effective;
    struct hr_predictor *predictor;
    struct hr_tracker *tracker;
    struct hr_forecast forecast;
    struct hr_grant grant;
    bool is_warned[HR_RESOURCE_COUNT];
    bool is_one_of_several; /* the job has other nodes, so messages must name this one */
    bool has_told_forecast, has_told_gpu_gap, saw_oom, hit_ceiling;
    bool is_stalled;           /* it has been seen to keep rereading its files for want of memory */
    bool applies_grants;       /* grants are written to the cgroup; set only while a watchdog can undo them */
    double fixed_interval_sec; /* 0 to choose it for each sample */
    double start_sec;          /* on the monotonic clock, like the three below */
    double deadline_sec;       /* the scheduler's; 0 for none */
    double paused_since_sec;   /* 0 while the job runs */
    double due_sec;            /* of the next sample */
    double site_limit_due_sec; /* until then a time warning waits to learn the site's limit */
    struct hr_change waiting_warning;
    bool has_waiting_warning;
    double stopped_sec;
    double sampled_sec; /* the job's run time at the latest sample */
    struct interval interval;
    struct backoff backoff;
    struct stall stall;
    struct output_probe output;
    struct hr_memory_error memory_error; /* once the record says that there was one */
    struct group_oom group_oom;
    char oom_cgroup[CGROUP_PATH_MAX];
    double cores, cpu_mark_sec, cpu_mark_at_sec;
    uint64_t last_need_bytes, cache_peak_bytes;
    uint64_t stalled_bytes; /* the need and cache with which it stalled */
    double told_bytes;
    char host[65];
    struct hr_series kept_series[HR_MAX_SERIES];
};

/* Starts the job's clock. The probe and journal must outlive the sampler. */
int sampler_init(struct sampler *sampler, const struct hr_job *job, const struct effective_limits *effective,
                 struct probe *probe, struct journal *journal);
void sampler_destroy(struct sampler *sampler);

/* Finds the limits that the supervisor itself is under. `own` is where it is. */
void sampler_find_shared_limits(struct sampler *sampler, const struct cgroup_place *own);

/* The run time so far, less any time stopped or held. */
double sampler_elapsed_sec(const struct sampler *sampler);

/* Call this after changing what one of the effective limits comes from. */
void sampler_update_limit(struct sampler *sampler, enum hr_resource resource);

/* The scheduler will end the job this long from now, which may be INFINITY. */
void sampler_set_deadline(struct sampler *sampler, double left_sec);

/* Whether the sample that is due has to wait, as probe/shared_limit.h explains. `due_sec` is then moved.
 */
bool sampler_postpones(struct sampler *sampler);

/* Takes one sample, acts on it, and sets `due_sec`. */
void sampler_step(struct sampler *sampler);

/* Forecasts, decides and applies with no new sample, as before the start. */
void sampler_decide(struct sampler *sampler);

/* Whether a warning is sure enough to act on before the limit is reached. A time warning that goes by a
 * printed counter is not, since a job can print anything. */
bool sampler_is_sure_of_warning(const struct sampler *sampler, enum hr_resource resource);

/* Such as "memory_warning". */
const char *sampler_warning_kind(enum hr_resource resource);

/* Says what similar runs lead one to expect, once. Returns whether the job looks doomed. */
bool sampler_tell_forecast(struct sampler *sampler, enum volume if_doomed);

/* The last sample, once the job has ended. */
void sampler_finish(struct sampler *sampler);

/* An event with the job's present state. */
struct event sampler_event(const struct sampler *sampler, const char *kind, const char *reason);

/* Records such an event. */
void sampler_note(struct sampler *sampler, enum volume volume, const char *kind, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

/* Fills in the record as that of a running job. It is valid until the sampler or the predictor next changes.
 */
void sampler_record(struct sampler *sampler, struct record *record);

/* messages.c */

struct advice {
    char options[400]; /* to paste; empty if no option would help */
    char caveat[240];  /* a sentence on limits that no option raises, starting with ". "; or empty */
};

/* Gives options that work where the job ran: `run`'s own, or its scheduler's. Figures that are 0 in `need`
 * are left out. */
struct advice advice_make(const struct effective_limits *effective, const struct hr_request *need);

struct line {
    char text[800];
};

/* Such as "the 8.0 GiB of --max-memory", for the least limit on a resource, which was `value` at the time. */
struct phrase message_for_limit(const struct effective_limits *effective, enum hr_resource resource,
                                double value);

struct line message_for_change(const struct sampler *sampler, const struct hr_change *change);

/* Which GPU figures are missing and why, or NULL. */
const char *message_for_gpu_gap(const struct gpus *gpus);

/* "peak 5.4 GiB (+2.1 GiB cache), 3.8 cores" */
struct line message_for_usage(const struct record *record);

/* `held_bytes` is the need and the cache together. */
struct line message_for_stall(const struct effective_limits *effective, uint64_t held_bytes,
                              uint64_t cache_bytes);
