/* A hook that fails or lingers drains a node, so all the work is a child's, and the hook only waits a moment.
 */
#include "cli/commands.h"
#include "hooks/warden.h"
#include "os/cleanup.h"
#include "os/descriptors.h"
#include "os/file.h"
#include "text/syslog.h"
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#define PATIENCE_SEC 0.7
#define DEFAULT_FOLDER "/run/headroom-hooks"
#define DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin"

struct hook_options {
    const char *folder;
};

static const struct option_spec options[] = {
    {"folder", OPTION_PATH, offsetof(struct hook_options, folder), "PATH",
     "where the hooks of one job meet (default " DEFAULT_FOLDER ")"},
    {0},
};

struct hook {
    struct ticket ticket;
    struct mailbox mailbox;
    int ready_fd; /* the hook returns when this is closed */
};

/* A scheduler waits for its hook's output to close. Grid Engine's stderr is the job's, and is kept for it. */
static void let_go_of_output(bool keeps_stderr) {
    AUTO_CLOSE int fd = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int standard = STDIN_FILENO; standard <= STDERR_FILENO - keeps_stderr; standard++)
        dup2(fd, standard);
}

static int run_prolog(struct hook *hook, struct error *error) {
    umask(022);
    setenv("PATH", DEFAULT_PATH, false);
    if (!hook->ticket.shepherd && chdir("/") < 0)
        return error_errno(error, -errno, "cannot leave the present folder");
    return warden_run(&hook->ticket, &hook->mailbox, &hook->ready_fd, error);
}

static int run_task_prolog(struct hook *hook, struct error *error) {
    struct note note = {NOTE_INTRODUCTION};
    const char *task = getenv("SLURM_TASK_PID"), *local_id = getenv("SLURM_LOCALID");
    if (!task)
        return error_set(error, -EINVAL, "SLURM_TASK_PID is not set, so this is no TaskProlog");
    if (local_id && strcmp(local_id, "0") != 0)
        return 0;
    introduction_write(&note.introduction, (pid_t)strtol(task, NULL, 10));
    int result = mailbox_deliver(&hook->mailbox, &note, PATIENCE_SEC);
    return result < 0 ? error_errno(error, result, "job %s is not watched: no prolog listens at %s",
                                    hook->ticket.job_id, hook->mailbox.path)
                      : 0;
}

/* An epilog also runs on nodes where the job never started anything, and so had no prolog. */
static int run_epilog(struct hook *hook, struct error *error) {
    int result = mailbox_deliver(&hook->mailbox, &(struct note){NOTE_ENDING, .ending = hook->ticket.outcome},
                                 PATIENCE_SEC);
    unlink(hook->mailbox.path);
    return result < 0 && result != -ENOENT
               ? error_errno(error, result, "job %s lost its watcher", hook->ticket.job_id)
               : 0;
}

static const struct stage {
    const char *name;
    int (*run)(struct hook *, struct error *);
} stages[] = {{"prolog", run_prolog}, {"task-prolog", run_task_prolog}, {"epilog", run_epilog}};

static const struct stage *find_stage(const char *name) {
    for (size_t i = 0; name && i < COUNT_OF(stages); i++)
        if (strcmp(name, stages[i].name) == 0)
            return &stages[i];
    return NULL;
}

static int prepare(struct hook *hook, const char *folder, char *const *operands, struct error *error) {
    int result = ticket_read(&hook->ticket, operands, error);
    if (result < 0)
        return result;
    /* Grid Engine gives each job a temporary folder that lasts from its prolog to its epilog. */
    if (!folder && hook->ticket.shepherd)
        folder = getenv("TMPDIR");
    return mailbox_name(&hook->mailbox, folder ? folder : DEFAULT_FOLDER, hook->ticket.job_id, error);
}

static void work(int argc, char **argv, int ready_fd) {
    struct hook_options settings = {0};
    struct hook hook = {.ready_fd = ready_fd};
    struct error error;
    char **operands = options_parse(&command_hook, argc, argv, &settings);
    const struct stage *stage = find_stage(*operands);
    if (!stage) {
        options_refuse(&command_hook, "name the stage: prolog, task-prolog or epilog");
        return;
    }
    int result = prepare(&hook, settings.folder, operands + 1, &error);
    if (result < 0) {
        message_print("hook %s: %s", stage->name, error.text);
    } else {
        let_go_of_output(hook.ticket.shepherd);
        result = stage->run(&hook, &error);
    }
    if (result < 0)
        syslog_send(true, "hook %s: %s", stage->name, error.text);
}

static int hook_main(int argc, char **argv) {
    int ends[2];
    descriptors_reserve_standard();
    if (pipe2(ends, O_CLOEXEC) < 0)
        return EXIT_OK;
    if (fork() == 0) {
        setsid();
        signal(SIGPIPE, SIG_IGN);
        signal(SIGXFSZ, SIG_IGN);
        descriptors_keep_only((int[]){STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, ends[1]}, 4);
        work(argc, argv, ends[1]);
        return EXIT_OK;
    }
    close(ends[1]);
    poll(&(struct pollfd){ends[0], POLLIN}, 1, (int)(1000 * PATIENCE_SEC));
    close(ends[0]);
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
