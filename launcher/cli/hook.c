/* A hook that fails or lingers drains a node, so a child does the work, and the hook waits only a moment.
 * A task's prolog first waits until its node lets the job begin. */
#include "cli/commands.h"
#include "os/cleanup.h"
#include "os/descriptors.h"
#include "slurm/hooks/monitors.h"
#include "slurm/hooks/stages.h"
#include "text/message.h"
#include <fcntl.h>
#include <signal.h>
#include <string.h>

static const struct option_spec options[] = {
    {"folder", OPTION_PATH, 0, "PATH", "where the hooks of one job meet (default " HOOK_FOLDER ")"},
    {0},
};

static const struct {
    const char *name;
    int (*run)(const struct hook_context *, struct error *);
} stages[] = {{"prolog", hook_prolog}, {"task-prolog", hook_task_prolog}, {"epilog", hook_epilog}};

/* A scheduler waits for its hook's output to close. An owner's hook has the job's stderr, and keeps it. */
static void run_stage(int argc, char **argv) {
    const char *folder = NULL;
    char **operands = options_parse(&command_hook, argc, argv, &folder);
    struct hook_context context;
    struct error error;
    size_t i = 0;
    while (i < COUNT_OF(stages) && !(*operands && strcmp(*operands, stages[i].name) == 0))
        i++;
    if (i == COUNT_OF(stages)) {
        options_refuse(&command_hook, "name the stage: prolog, task-prolog or epilog");
        return;
    }
    int result = hook_read_context(&context, stages[i].run == hook_task_prolog, folder, operands + 1, &error);
    if (result < 0) {
        message_print("hook %s: %s", stages[i].name, error.text);
    } else {
        dup2(HOOK_PROGRAM_FD, STDOUT_FILENO);
        if (!schedulers[context.scheduler]->hooks_run_as_owner)
            dup2(open("/dev/null", O_RDWR | O_CLOEXEC), STDERR_FILENO);
        result = stages[i].run(&context, &error);
    }
    if (result < 0)
        syslog_send(true, "hook %s: %s", stages[i].name, error.text);
}

/* headroom-hook starts these, without privilege. A thread of theirs may be stuck, so they do not clean up. */
static _Noreturn void run_monitor(int (*run)(struct job_plan *, struct error *)) {
    struct job_plan job = {0};
    struct error error;
    if (job_plan_read(&job, &error) < 0 || run(&job, &error) < 0)
        syslog_send(true, "hook: %s", error.text);
    _exit(EXIT_OK);
}

static int hook_main(int argc, char **argv) {
    int ends[2];
    if (argc == 2 && strcmp(argv[1], HOOK_SITE_STAGE) == 0)
        run_monitor(site_monitor_run);
    if (argc == 2 && strcmp(argv[1], HOOK_USER_STAGE) == 0)
        run_monitor(user_monitor_run);
    descriptors_reserve_standard();
    if (pipe(ends) < 0)
        return EXIT_OK;
    if (fork() == 0) {
        setsid();
        signal(SIGPIPE, SIG_IGN);
        signal(SIGXFSZ, SIG_IGN);
        dup2(ends[1], HOOK_PROGRAM_FD); /* the hook returns once every copy of this is closed */
        descriptors_keep_only((int[]){STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, HOOK_PROGRAM_FD}, 4);
        run_stage(argc, argv);
        return EXIT_OK;
    }
    close(ends[1]);
    if (strcmp(argv[argc - 1], "task-prolog") == 0)
        hook_await_start();
    poll(&(struct pollfd){ends[0], POLLIN}, 1, (int)(1000 * HOOK_PATIENCE_SEC));
    return EXIT_OK;
}

const struct command command_hook = {
    "hook",
    "prolog|task-prolog|epilog [ARG]...",
    "Watch every job of a batch system, from its prolog and epilog",
    options,
    hook_main,
    .takes_command = true,
};
