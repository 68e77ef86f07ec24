#include "cli/commands.h"
#include "job/supervisor.h"
#include "os/cleanup.h"
#include "text/options.h"

static int run_main(int argc, char **argv) {
    struct job_options settings = {0};
    struct error error;
    char **operands = options_parse(&command_run, argc, argv, &settings);
    if (job_options_settle(&settings, &error) < 0)
        return options_refuse(&command_run, "%s", error.text);
    if (!settings.shell_line && !*operands)
        return options_refuse(&command_run, "no command to run");
    CLEANUP(argv_release) struct argv shell = {0};
    if (settings.shell_line) {
        const char *program = settings.shell ? settings.shell : "/bin/sh";
        argv_add_all(&shell, (const char *[]){program, "-c", settings.shell_line, NULL});
        argv_add_all(&shell, (const char *const *)operands);
    }
    if (shell.out_of_memory)
        return options_refuse(&command_run, "out of memory");
    settings.config.argv = settings.shell_line ? shell.words : operands;
    return job_run(&settings.config);
}

const struct command command_run = {
    "run",
    "-- COMMAND [ARG]...",
    "Run a job, adapt its limits, and warn before it would be killed",
    run_option_table,
    run_main,
    .takes_command = true,
    .usage_status = EXIT_OWN_FAILURE,
};
