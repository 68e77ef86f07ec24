/* The commands. Each is defined in the file of its name. */
#pragma once

#include "cli/options.h"

extern const struct command command_run __attribute__((weak));
extern const struct command command_predict __attribute__((weak));
extern const struct command command_batch __attribute__((weak));
extern const struct command command_plan __attribute__((weak));
extern const struct command command_top __attribute__((weak));
extern const struct command command_history __attribute__((weak));
extern const struct command command_show __attribute__((weak));
extern const struct command command_report __attribute__((weak));
extern const struct command command_export __attribute__((weak));
extern const struct command command_import __attribute__((weak));
extern const struct command command_forget __attribute__((weak));
extern const struct command command_replay __attribute__((weak));
extern const struct command command_attach __attribute__((weak));
extern const struct command command_hook __attribute__((weak));
extern const struct command command_doctor __attribute__((weak));
extern const struct command command_policy __attribute__((weak));
extern const struct command command_setup __attribute__((weak));
extern const struct command command_sweep __attribute__((weak));
extern const struct command command_completions __attribute__((weak));
