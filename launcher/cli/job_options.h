/* The options that describe one job. `run` takes them for its job, and `batch` as defaults for every task. */
#pragma once

#include "cli/options.h"
#include "monitor/job_config.h"

struct job_options {
    struct job_config config;
    struct word_list inputs;
    const char *shell;
    const char *signal;  /* SIGNAL[@LEAD] */
    const char *seccomp; /* profile names */
};

/* For an OPTION_GROUP over a struct job_options. */
extern const struct option_spec job_option_table[];

/* Checks the options against each other, and completes `orders` from them, all but its `argv`. */
int job_options_settle(struct job_options *options, struct error *error);
