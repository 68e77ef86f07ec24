#include "cli/commands.h"
#include "cli/job_options.h"
#include "job/supervisor.h"
#include "os/cleanup.h"

struct run_options {
    struct job_options job;
    const char *shell_line;
};

#define AT(field) offsetof(struct run_options, field)

static const struct option_spec options[] = {
    {"command", OPTION_TEXT, AT(shell_line), "STRING", "run a shell line; operands become $0, $1 and so on",
     'c'},
    {.type = OPTION_GROUP, .offset = AT(job), .group = job_option_table},
    {"wait", OPTION_FLAG, AT(job.orders.waits), NULL,
     "start only when the job fits beside the others in the pool"},
    {"pool-memory", OPTION_SIZE, AT(job.orders.pool_bytes), "SIZE", "the memory that concurrent jobs share"},
    {"json", OPTION_PATH, AT(job.orders.json_path), "FILE", "write the run's record, in the trace format"},
    {"log", OPTION_PATH, AT(job.orders.log_path), "FILE", "append every message here, and none to stderr"},
    {"quiet", OPTION_FLAG, AT(job.orders.is_quiet), NULL,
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
    char *shell[] = {"/bin/sh", "-c", (char *)settings.shell_line};
    size_t shell_count = settings.shell_line ? COUNT_OF(shell) : 0;
    size_t operand_count = (size_t)(argv + argc - operands);
    AUTO_FREE char **words = calloc(shell_count + operand_count + 1, sizeof *words);
    if (!words)
        return options_refuse(&command_run, "out of memory");
    for (size_t i = 0; i < shell_count + operand_count; i++)
        words[i] = i < shell_count ? shell[i] : operands[i - shell_count];
    settings.job.orders.argv = words;
    return job_run(&settings.job.orders);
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
