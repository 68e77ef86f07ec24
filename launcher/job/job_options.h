/* The settings of one job, and the options that give them. `run` takes those for its job, and `batch` as
 * defaults for every task. */
#pragma once

#include "history/record.h"
#include "job/describe.h"
#include "job/placement.h"
#include "text/options.h"
#include <headroom/predictor.h>

enum oom_choice { OOM_BY_POLICY, OOM_CHOICE_KILL, OOM_CHOICE_CONTINUE };

/* What a batch adds for one of its tasks. Such a job lasts until its background processes have ended too. */
struct job_batch {
    struct hr_limits asked;             /* what the user wrote, which is all that is recorded as a request */
    const struct cgroup_place *cgroups; /* the caller's cgroups, found once for many tasks */
    void (*take_record)(const struct record *record, void *context);
    void (*take_notice)(const char *text, void *context); /* for what cannot wait for the task's end */
    void *context;
};

/* Zero is the default for each. */
struct job_config {
    char **argv;
    struct description_hints hints;
    struct hr_limits limits;
    struct hr_request owner; /* the user's request, if a workflow tool changed it; only recorded */
    enum mode mode;
    enum oom_choice on_oom;
    unsigned seccomp_profiles;
    double interval_sec;
    double grace_sec; /* from TERM to KILL */
    double lead_sec;  /* how long before a forecast kill the two below are used */
    int lead_signal;
    const char *lead_command;
    const char *warning_command;
    const char *json_path, *log_path, *progress_path;
    uint64_t pool_bytes;
    const struct job_batch *batch; /* NULL for a job on its own */
    bool is_quiet, keeps_leftovers, skips_doomed, waits;
};

struct job_options {
    struct job_config config;
    struct word_list inputs, parameters;
    const char *shell, *shell_line;
    const char *signal;  /* SIGNAL[@LEAD] */
    const char *seccomp; /* profile names */
};

/* For an OPTION_GROUP over a struct job_options. */
extern const struct option_spec job_option_table[];

/* All of `run`'s options, over the same structure. Give it to options_read, with `takes_command`. */
extern const struct option_spec run_option_table[];

/* Checks the options against each other, and completes `config` from them, all but its `argv`. */
int job_options_settle(struct job_options *options, struct error *error);
