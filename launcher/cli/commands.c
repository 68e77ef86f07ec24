#include "cli/commands.h"

const struct command *const commands[] = {
    &command_run,         &command_submit,
    &command_predict,     &command_batch,
    &command_plan,        &command_top,
    &command_history,     &command_show,
    &command_report,      &command_export,
    &command_import,      &command_forget,
    &command_replay,      &command_attach,
    &command_hook,        &command_filter,
    &command_doctor,      &command_policy,
    &command_setup,       &command_sweep,
    &command_completions, NULL,
};
