/* The commands. Each is defined in the file of its name. */
#pragma once

#include "cli/options.h"

extern const struct command command_run;
extern const struct command command_predict;
extern const struct command command_submit;
extern const struct command command_book;
extern const struct command command_requests;
extern const struct command command_batch;
extern const struct command command_plan;
extern const struct command command_top;
extern const struct command command_history;
extern const struct command command_show;
extern const struct command command_report;
extern const struct command command_export;
extern const struct command command_import;
extern const struct command command_forget;
extern const struct command command_replay;
extern const struct command command_attach;
extern const struct command command_hook;
extern const struct command command_doctor;
extern const struct command command_policy;
extern const struct command command_setup;
extern const struct command command_sweep;
extern const struct command command_completions;

/* In the order that help lists them, and ended by NULL. */
extern const struct command *const commands[];
