/* One job under observation: sample, forecast, decide, apply. It knows nothing of how the job was started,
 * so it serves a job of our own and one that we attach to alike. */
#pragma once

#include "monitor/effective_limits.h"
#include "monitor/interval.h"
#include "monitor/journal.h"
#include "probe/backoff.h"
#include "probe/probe.h"

struct watch {
    struct probe *probe;
    struct journal *journal;
    struct effective_limits effective;
    struct hr_predictor *predictor;
    struct hr_tracker *tracker;
    struct hr_forecast forecast;
    struct hr_grant grant;
    bool is_warned[2]; /* by enum hr_resource: memory and time */
    bool has_told_forecast;
    bool applies_grants;       /* grants are written to the cgroup; set only while a watchdog can undo them */
    double fixed_interval_sec; /* 0 to adapt the pace */
    double start_sec;          /* on the monotonic clock, like the three below */
    double deadline_sec;       /* the scheduler's; 0 for none */
    double paused_since_sec;   /* 0 while the job runs */
    double due_sec;            /* of the next sample */
    double stopped_sec;
    double sampled_sec; /* the job's run time at the latest sample */
    struct interval interval;
    struct backoff backoff;
    struct group_oom group_oom;
    char oom_cgroup[CGROUP_PATH_MAX];
    double cores, cpu_mark_sec, cpu_mark_at_sec;
    uint64_t last_need_bytes, cache_peak_bytes;
    double told_bytes;
    char host[65];
};

/* Starts the job's clock. The probe and journal must outlive the watch. */
int watch_init(struct watch *watch, const struct hr_job *job, const struct effective_limits *effective,
               struct probe *probe, struct journal *journal);
void watch_destroy(struct watch *watch);

/* Finds the limits that the supervisor itself is under. `own` is where it is. */
void watch_find_shared_limits(struct watch *watch, const struct cgroup_place *own);

/* The run time so far, less any time stopped or held. */
double watch_elapsed_sec(const struct watch *watch);

/* The scheduler will end the job this long from now. */
void watch_set_deadline(struct watch *watch, double left_sec);

/* Whether the sample that is due has to wait, for the reason in wall.h. `due_sec` is then set anew. */
bool watch_puts_off(struct watch *watch);

/* One round, which also sets `due_sec`. */
void watch_step(struct watch *watch);

/* Forecasts, decides and applies with no new sample, as before the start. */
void watch_decide(struct watch *watch);

/* Says what similar runs lead one to expect, once. Returns whether the job looks doomed. */
bool watch_tell_forecast(struct watch *watch, enum volume if_doomed);

/* Both of those, after the predictor has learnt. */
void watch_take_history(struct watch *watch);

/* The last sample, once the job has ended. */
void watch_finish(struct watch *watch);

/* Records an event with the job's present state. */
void watch_note(struct watch *watch, enum volume volume, const char *kind, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

/* Fills in all that the watch knows, as a running job. Valid until the watch or the predictor next changes.
 */
void watch_record(struct watch *watch, struct record *record);
