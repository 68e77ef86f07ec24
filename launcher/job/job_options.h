/* The options that describe one job. `run` takes them for its job, and `batch` as defaults for every task. */
#pragma once

#include "job/job_config.h"
#include "text/options.h"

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
