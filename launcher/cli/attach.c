#include "cli/commands.h"
#include "history/trace.h"
#include "monitor/observer.h"
#include "monitor/target.h"
#include "monitor/verdict.h"
#include "os/cleanup.h"
#include "os/descriptors.h"
#include "os/file.h"
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>

struct attach_options {
    unsigned pid;
    const char *cgroup, *name, *warning_command, *json_path, *log_path;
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

static void watch_to_end(struct observer *observer) {
    AUTO_CLOSE int signal_fd = take_over_signals();
    struct pollfd source = {signal_fd, POLLIN};
    while (observer->absent_since_sec == 0 && !source.revents)
        observer_turn(observer, &source, 1);
    observer_finish(observer,
                    &(struct outcome){.has_status = observer->absent_since_sec == 0, .status = HR_LOST});
    verdict_tell(&observer->watch, &observer->record);
}

static int observe(const struct attach_options *settings, const struct observer_plan *plan,
                   struct error *error) {
    const char *json_path = settings->json_path, *log_path = settings->log_path;
    AUTO_CLOSE int log_fd = log_path ? open(log_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666) : -1;
    if (log_path && log_fd < 0)
        return error_errno(error, -errno, "cannot write %s", log_path);
    AUTO_FCLOSE FILE *json = json_path ? fopen(json_path, "we") : NULL;
    if (json_path && !json)
        return error_errno(error, -errno, "cannot write %s", json_path);
    struct observer *observer = observer_create(plan);
    if (!observer)
        return error_errno(error, -ENOMEM, "cannot watch the job");
    observer->journal.is_quiet = settings->is_quiet;
    observer->journal.log_fd = log_fd;
    observer->journal.commands[0] = settings->warning_command;
    observer->journal.commands[1] = plan->policy->of[POLICY_NOTIFY].text;
    watch_to_end(observer);
    int result = json && (trace_write(json, &observer->record) < 0 || fflush(json) != 0)
                     ? error_errno(error, -errno, "cannot write %s", json_path)
                     : 0;
    observer_destroy(observer, result < 0 ? EXIT_FAILED : EXIT_OK);
    return result;
}

static int attach(const struct attach_options *settings, struct error *error) {
    CLEANUP(target_destroy) struct target target = {0};
    CLEANUP(policy_file_destroy) struct policy_file policy_file = {0};
    struct policy policy;
    int result = settings->cgroup ? target_find_cgroup(&target, settings->cgroup, settings->name, error)
                                  : target_find_process(&target, (pid_t)settings->pid, settings->name, error);
    if (result < 0 ||
        (result = policy_load(&policy_file, NULL, target.description.job.name, &policy, error)) < 0)
        return result;

    struct observer_plan plan = {target.subject,      target.description.job, target.description.command,
                                 settings->limits,    target.allocation,      &policy,
                                 .uses_history = true};
    return observe(settings, &plan, error);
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
