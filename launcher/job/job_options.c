#include "job/job_options.h"

#include "policy/policy.h"
#include "text/units.h"
#include <errno.h>
#include <string.h>

#define AT(field) offsetof(struct job_options, field)

static const char *const modes[] = {"auto", "cgroup", "process", NULL};
static const char *const oom_choices[] = {"", "kill", "continue", NULL};

const struct option_spec job_option_table[] = {
    {"name", OPTION_TEXT, AT(config.hints.name), "NAME", "what to know the job by, in place of its command"},
    {"input", OPTION_PATHS, AT(inputs), "PATH",
     "a file or folder whose size the job depends on; may be repeated"},
    {"param", OPTION_TEXTS, AT(parameters), "NAME=VALUE",
     "a value that the job's size depends on; may be repeated"},
    {"memory", OPTION_SIZE, AT(config.limits.request_bytes), "SIZE", "the memory expected; raised as needed"},
    {"max-memory", OPTION_SIZE, AT(config.limits.ceiling_bytes), "SIZE",
     "end the job if it needs more than this"},
    {"time", OPTION_DURATION, AT(config.limits.request_sec), "DURATION",
     "the run time expected; extended as needed"},
    {"max-time", OPTION_DURATION, AT(config.limits.ceiling_sec), "DURATION", "end the job after this long"},
    {"cpus", OPTION_NUMBER, AT(config.limits.request_cpus), "N",
     "the CPUs expected; doubled while that pays"},
    {"max-cpus", OPTION_NUMBER, AT(config.limits.ceiling_cpus), "N", "throttle the job to this many CPUs"},
    {"mode", OPTION_CHOICE, AT(config.mode), "MODE", "where the job runs", .choices = modes},
    {"oom", OPTION_CHOICE, AT(config.on_oom), "ACTION",
     "for the rest of the job when a process runs out of memory", .choices = oom_choices},
    {"grace", OPTION_DURATION, AT(config.grace_sec), "DURATION",
     "from TERM to KILL (default 10s; 2s for leftovers)"},
    {"signal", OPTION_TEXT, AT(signal), "SIG[@LEAD]",
     "signal the job ahead of a forecast kill, such as USR1@5m"},
    {"before-kill", OPTION_TEXT, AT(config.lead_command), "COMMAND",
     "run a shell line ahead of a forecast kill"},
    {"lead", OPTION_DURATION, AT(config.lead_sec), "DURATION",
     "how far ahead, for both of those (default 1m)"},
    {"on-warning", OPTION_TEXT, AT(config.warning_command), "COMMAND",
     "run a shell line on each warning or kill"},
    {"skip-doomed", OPTION_FLAG, AT(config.skips_doomed), NULL,
     "do not start a job that is likely to pass a limit"},
    {"keep-leftovers", OPTION_FLAG, AT(config.keeps_leftovers), NULL,
     "never wait for processes that run on after the command ends"},
    {"shell", OPTION_PATH, AT(shell), "PROGRAM", "the shell for a shell line (default /bin/sh)"},
    {"seccomp", OPTION_TEXT, AT(seccomp), "PROFILES", "filter system calls: contain, offline or site"},
    {"progress", OPTION_PATH, AT(config.progress_path), "FILE", "a log in which the job prints its progress"},
    {"interval", OPTION_DURATION, AT(config.interval_sec), "DURATION", "sample at a fixed pace"},
    {0},
};

const struct option_spec run_option_table[] = {
    {"command", OPTION_TEXT, AT(shell_line), "STRING", "run a shell line; operands become $0, $1 and so on",
     'c'},
    {.type = OPTION_GROUP, .group = job_option_table},
    {"wait", OPTION_FLAG, AT(config.waits), NULL,
     "start only when the job fits beside the others in the pool"},
    {"pool-memory", OPTION_SIZE, AT(config.pool_bytes), "SIZE", "the memory that concurrent jobs share"},
    {"owner-memory", OPTION_SIZE, AT(config.owner.memory_bytes), "SIZE",
     "record this as your own request, where a workflow tool changed it"},
    {"owner-time", OPTION_DURATION, AT(config.owner.time_sec), "DURATION", "the same for time"},
    {"json", OPTION_PATH, AT(config.json_path), "FILE", "write the run's record, in the trace format"},
    {"log", OPTION_PATH, AT(config.log_path), "FILE", "append every message here, and none to stderr"},
    {"quiet", OPTION_FLAG, AT(config.is_quiet), NULL, "say nothing unless the job is killed or cannot start",
     'q'},
    {0},
};

static int parse_signal(const char *text, struct job_config *config, struct error *error) {
    char name[16];
    const char *lead = strchrnul(text, '@');
    struct error cause;
    snprintf(name, sizeof name, "%.*s", (int)(lead - text), text);
    if (!(config->lead_signal = signal_parse(name)))
        return error_set(error, -EINVAL, "--signal: \"%s\" is not a signal: write it like USR1 or USR1@5m",
                         name);
    if (*lead && duration_parse(lead + 1, &config->lead_sec, &cause) < 0)
        return error_set(error, -EINVAL, "--signal: %s", cause.text);
    return 0;
}

int job_options_settle(struct job_options *options, struct error *error) {
    struct job_config *config = &options->config;
    struct error cause;
    config->hints.inputs = options->inputs.words;
    config->hints.input_count = options->inputs.count;
    config->hints.parameters = &options->parameters;
    if (description_check_parameters(&options->parameters, error) < 0)
        return -EINVAL;
    if (options->seccomp &&
        seccomp_filter_parse_profiles(options->seccomp, &config->seccomp_profiles, &cause) < 0)
        return error_set(error, -EINVAL, "--seccomp: %s", cause.text);
    return options->signal ? parse_signal(options->signal, config, error) : 0;
}
