#include "cli/commands.h"
#include "cli/job_options.h"
#include "monitor/supervisor.h"
#include "os/cleanup.h"
#include "text/argv.h"

struct run_options {
    struct job_options job;
    const char *shell_line;
};

#define AT(field) offsetof(struct run_options, field)

static const struct option_spec options[] = {
    {"command", OPTION_TEXT, AT(shell_line), "STRING", "run a shell line; operands become $0, $1 and so on",
     'c'},
    {.type = OPTION_GROUP, .offset = AT(job), .group = job_option_table},
    {"wait", OPTION_FLAG, AT(job.config.waits), NULL,
     "start only when the job fits beside the others in the pool"},
    {"pool-memory", OPTION_SIZE, AT(job.config.pool_bytes), "SIZE", "the memory that concurrent jobs share"},
    {"json", OPTION_PATH, AT(job.config.json_path), "FILE", "write the run's record, in the trace format"},
    {"log", OPTION_PATH, AT(job.config.log_path), "FILE", "append every message here, and none to stderr"},
    {"quiet", OPTION_FLAG, AT(job.config.is_quiet), NULL,
     "say nothing unless the job is killed or cannot start", 'q'},
    {0},
};

static int run_main(int argc, char **argv) {
    struct run_options settings = {0};
    struct error error;
    char **operands = options_parse(&command_run, argc, argv, &settings);
    if (job_options_settle(&settings.job, &error) < 0)
        return options_refuse(&command_run, "%s", error.text);
    if (!settings.shell_line && !*operands)
        return options_refuse(&command_run, "no command to run");
    CLEANUP(argv_release) struct argv shell = {0};
    if (settings.shell_line) {
        const char *program = settings.job.shell ? settings.job.shell : "/bin/sh";
        argv_add_all(&shell, (const char *[]){program, "-c", settings.shell_line, NULL});
        argv_add_all(&shell, (const char *const *)operands);
    }
    if (shell.out_of_memory)
        return options_refuse(&command_run, "out of memory");
    settings.job.config.argv = settings.shell_line ? shell.words : operands;
    return job_run(&settings.job.config);
}

const struct command command_run = {
    "run",
    "-- COMMAND [ARG]...",
    "Run a job, adapt its limits, and warn before it would be killed",
    options,
    run_main,
    .takes_command = true,
    .usage_status = EXIT_OWN_FAILURE,
};
