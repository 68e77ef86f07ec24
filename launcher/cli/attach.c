#include "cli/commands.h"
#include "job/monitor.h"
#include "os/descriptors.h"

#define AT(field) offsetof(struct attach_options, field)

static const struct option_spec options[] = {
    {"pid", OPTION_COUNT, AT(pid), "PID", "watch this process and its descendants, until it ends", 'p'},
    {"cgroup", OPTION_PATH, AT(cgroup), "PATH", "watch this cgroup, until it is empty"},
    {"name", OPTION_TEXT, AT(name), "NAME", "what to know the job by, in place of its command"},
    {"max-memory", OPTION_SIZE, AT(limits.ceiling_bytes), "SIZE", "warn before the job needs more than this"},
    {"max-time", OPTION_DURATION, AT(limits.ceiling_sec), "DURATION",
     "warn before the job has run this long"},
    {"progress", OPTION_PATH, AT(progress_path), "FILE", "a log in which the job prints its progress"},
    {"on-warning", OPTION_TEXT, AT(warning_command), "COMMAND", "run a shell line on each warning"},
    {"json", OPTION_PATH, AT(json_path), "FILE", "write the run's record, in the trace format"},
    {"log", OPTION_PATH, AT(log_path), "FILE", "append every message here, and none to stderr"},
    {"quiet", OPTION_FLAG, AT(is_quiet), NULL, "say nothing unless the job is killed", 'q'},
    {0},
};

static int attach_main(int argc, char **argv) {
    struct attach_options settings = {0};
    struct error error;
    descriptors_reserve_standard();
    if (*options_parse(&command_attach, argc, argv, &settings) || !settings.pid == !settings.cgroup)
        return options_refuse(&command_attach, "name the job with either --pid or --cgroup");
    return command_conclude(target_watch(&settings, &error), &error);
}

const struct command command_attach = {
    "attach", "", "Watch a process or a cgroup that is already running", options, attach_main,
};
