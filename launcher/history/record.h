/* A run as history keeps it: what the predictor learns from, and what a person wants to read later.
 * Like the structures it extends, a record owns nothing, and 0 or NULL means "not known". */
#pragma once

#include "job/probe/shared_limit.h"
#include "text/units.h"
#include <headroom/attributes.h>
#include <headroom/output.h>
#include <sys/types.h>

/* A supervisor keeps no more events than this for one run. */
#define RECORD_MAX_EVENTS 200
#define RECORD_MAX_NEIGHBOURS 5
#define RECORD_MAX_ATTRIBUTES 64 /* in run.job.extra */

/* Something that was decided or that happened, with the inputs at that moment. */
struct event {
    double t_sec;
    const char *kind; /* raise, lower, hold, memory_warning, time_warning, oom, ... */
    const char *reason;
    const char *resource; /* its name in the table of resources */
    double from, to;      /* in the resource's unit */
    double chance;
    uint64_t need_bytes;
    size_t similar_runs;
};

/* A running job's latest figures, for other jobs and for the live view. */
struct progress {
    pid_t supervisor;
    double updated_sec; /* since the epoch */
    uint64_t need_bytes;
    struct hr_grant grant;
    struct hr_forecast forecast;
    bool paused;
    struct group_oom group_oom;
    /* Filled in by history, to tell later whether the supervisor still lives. */
    uint64_t pid_space;        /* identifies one boot of one machine and one pid namespace */
    uint64_t supervisor_birth; /* in clock ticks since that boot, plus one */
};

struct record {
    struct hr_run run;
    /* For a job on several nodes, each node stores its own part: the same run.job.id, its run.host, and its
     * index from 0 among `count` nodes. Readers get one merged run. `count` is 0 for a whole run. */
    struct {
        size_t index, count;
    } part;
    const char *mode;      /* cgroup, process or scheduler */
    const char *placement; /* which way of placing the job applied, such as cgroup-v2 or systemd-scope */
    const char *scheduler_job;
    bool has_exit_code;
    int exit_code; /* 128 + the signal for a job that a signal ended */
    int exit_signal;
    struct hr_limits limits;
    bool peak_is_estimate;      /* the peak fell between samples, and the kernel's marks only bound it */
    uint64_t kernel_peak_bytes; /* need and cache together, as a scheduler reports it */
    uint64_t read_bytes, written_bytes;
    double stopped_sec, held_sec;
    const struct event *events;
    size_t event_count;
    const char *neighbours[RECORD_MAX_NEIGHBOURS]; /* ids of the runs it was matched with; unused ones NULL */
    struct progress progress;                      /* only while the status is running */
    bool is_memory_error;           /* its status is oom because its runtime said so, and nothing killed it */
    bool left_work;                 /* it ended with work going on in the background, which is not measured */
    const struct hr_output *output; /* only from a trace, for replay; never stored or written */
    size_t output_count;
};

/* Readers lend each record to a visitor. A visitor's negative errno stops the reading and is passed on. */
typedef int record_visitor(const struct record *record, void *context);

/* The GPUs that the job was given, or else those that it was seen on. */
double gpu_count(const struct record *record);

/* The seconds that they were at work, added up; NAN if that is not known. */
double gpu_busy_sec(const struct record *record);

/* "2 GPUs 85% busy with a peak of 11 GiB on the fullest"; empty if nothing is known of their use. */
struct phrase gpu_use_format(const struct record *record);
