#include "cli/commands.h"
#include "history/trace.h"
#include "job/monitor.h"
#include "job/target.h"
#include "job/verdict.h"
#include "os/cleanup.h"
#include "os/descriptors.h"
#include "os/file.h"
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>

struct attach_options {
    unsigned pid;
    const char *cgroup, *name, *warning_command, *json_path, *log_path, *progress_path;
    struct hr_limits limits;
    bool is_quiet;
};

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

/* These end the watch and leave the job alone. */
static int take_over_signals(void) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGTERM);
    sigaddset(&set, SIGHUP);
    sigprocmask(SIG_BLOCK, &set, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    return signalfd(-1, &set, SFD_CLOEXEC);
}

static bool is_attached(struct monitor_client *client) {
    const struct monitor *monitor = client->context;
    return monitor->presence.absent_since_sec == 0 && !client->sources[0].revents;
}

static int follow(const struct attach_options *settings, const struct monitor_plan *plan,
                  struct error *error) {
    AUTO_FREE struct monitor *monitor = monitor_attach(plan);
    if (!monitor)
        return error_errno(error, -ENOMEM, "cannot watch the job");
    monitor->journal.is_quiet = settings->is_quiet;
    monitor->journal.commands[0] = settings->warning_command;
    monitor->journal.commands[1] = plan->policy->of[POLICY_NOTIFY].text;
    int result = monitor_open_outputs(monitor, settings->log_path, settings->json_path, error);
    if (result == 0) {
        AUTO_CLOSE int signal_fd = take_over_signals();
        monitor_read_output(monitor, settings->progress_path);
        monitor_run(monitor,
                    &(struct monitor_client){{{signal_fd, POLLIN}}, is_attached, .context = monitor});
        monitor_judge(monitor, &(struct outcome){.has_status = monitor->presence.absent_since_sec == 0,
                                                 .status = HR_LOST});
        result = monitor_store(monitor) < 0 ? error_set(error, -EIO, "the record is not whole") : 0;
        verdict_tell(&monitor->sampler, &monitor->record);
    }
    monitor_release(monitor, result < 0 ? EXIT_FAILED : EXIT_OK);
    return result;
}

static int attach(const struct attach_options *settings, struct error *error) {
    CLEANUP(target_destroy) struct target target = {0};
    CLEANUP(policy_file_destroy) struct policy_file policy_file = {0};
    struct policy policy;
    int result = settings->cgroup ? target_find_cgroup(&target, settings->cgroup, settings->name, error)
                                  : target_find_process(&target, (pid_t)settings->pid, settings->name, error);
    if (result < 0 || (result = policy_load(&policy_file, &target.description.job, &policy, error)) < 0)
        return result;

    struct monitor_plan plan = {target.subject, target.description.job, settings->limits, target.allocation,
                                &policy,        .uses_history = true};
    return follow(settings, &plan, error);
}

static int attach_main(int argc, char **argv) {
    struct attach_options settings = {0};
    struct error error;
    descriptors_reserve_standard();
    if (*options_parse(&command_attach, argc, argv, &settings) || !settings.pid == !settings.cgroup)
        return options_refuse(&command_attach, "name the job with either --pid or --cgroup");
    return command_conclude(attach(&settings, &error), &error);
}

const struct command command_attach = {
    "attach", "", "Watch a process or a cgroup that is already running", options, attach_main,
};
