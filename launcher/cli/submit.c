#include "cli/submit.h"

#include "cli/commands.h"
#include "estimate/resize.h"
#include "exec/launch.h"
#include "monitor/describe_script.h"
#include "os/cleanup.h"
#include "os/environment.h"
#include "os/file.h"
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

static const struct option_spec options[] = {
    {"dry-run", OPTION_FLAG, 0, NULL, "say what would be asked for and why, and submit nothing"},
    {0},
};

int submit_memory_file(const char *text, size_t length) {
    AUTO_CLOSE int fd = memfd_create("script", 0);
    return fd >= 0 && file_write_all(fd, text, length) == 0 && lseek(fd, 0, SEEK_SET) == 0 ? fd_take(&fd)
                                                                                           : -1;
}

int submit_execute(char **argv) {
    execvp(argv[0], argv);
    int code = errno;
    message_print("cannot run %s: %s", argv[0], strerror(code));
    return code == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE;
}

int submit_as_written(struct submit *submit, const char *reason) {
    if (reason && *reason)
        SAY(submit, "%s as written, and not watched: %s", submit->is_dry ? "it would go" : "submitted",
            reason);
    if (submit->is_dry)
        return EXIT_OK;
    return submit_execute(submit->argv);
}

/* What can be read only once, such as a pipe, is handed on in a file in memory. Once it has been read there
 * is no other way to submit it. */
static const char *read_script(struct submit *submit) {
    static char path[32];
    size_t index = submit->submission.script_index;
    struct stat status;
    AUTO_CLOSE int fd = index ? open(submit->argv[index], O_RDONLY | O_CLOEXEC) : dup(STDIN_FILENO);
    if (fstat(fd, &status) < 0 || S_ISDIR(status.st_mode))
        return "the script is not in this folder";
    submit->text = script_text_read_exact(fd, &submit->length);
    if (index && S_ISREG(status.st_mode))
        return submit->text ? NULL : "the script is too large";
    int copy_fd = submit->text ? submit_memory_file(submit->text, submit->length) : -1;
    if (copy_fd < 0) {
        message_print("nothing was submitted: the script cannot be read, or is over %d MiB",
                      SCRIPT_MAX_BYTES >> 20);
        exit(EXIT_FAILED);
    }
    if (index) {
        TEXT_SET(path, "/dev/fd/%d", copy_fd);
        submit->argv[index] = path;
    } else {
        dup2(copy_fd, STDIN_FILENO);
    }
    return NULL;
}

static bool submits_nothing(const struct submission *submission) {
    return submission_option(submission, "help") || submission_option(submission, "usage") ||
           submission_option(submission, "version") || submission_option(submission, "test-only");
}

/* A first reading, with no script, finds where the script is. */
const char *submit_read(struct submit *submit) {
    static struct error error;
    struct submission *submission = &submit->submission;
    if (submission_read(submission, submit->scheduler, submit->argv, "", &error) < 0)
        return error.text;
    submit->is_quiet = !submit->is_dry && submission_option(submission, "quiet");
    if (submits_nothing(submission) || submission->has_unknown_option)
        return submission->has_unknown_option ? submission->notes.lines[0] : "";
    const char *obstacle = submission->is_wrapped ? NULL : read_script(submit);
    if (obstacle || submission->is_wrapped)
        return obstacle;
    const struct scheduler *meant = script_text_detect(submit->text);
    if (meant && strcmp(meant->submit->name, submit->argv[0]) == 0)
        submit->scheduler = meant;
    submission_clear(submission);
    return submission_read(submission, submit->scheduler, submit->argv, submit->text, &error) < 0 ? error.text
                                                                                                  : NULL;
}

/* Under Slurm the job will record itself by its script. Elsewhere only the hooks or an import do, by its
 * name. */
static int describe(const struct submit *submit, struct description *description, struct error *error) {
    const struct submission *submission = &submit->submission;
    const char *name = submission->directives.name;
    AUTO_FREE char *wrapped = NULL;
    if (submit->scheduler != &scheduler_slurm)
        return description_of_name(description, (struct description_hints){name}, error);
    if (submission->is_wrapped && asprintf(&wrapped, "#!/bin/sh\n%s\n", submission->text) < 0)
        return error_errno(error, -ENOMEM, "cannot read --wrap");
    char *const *arguments =
        submission->script_index ? submit->argv + submission->script_index + 1 : (char *[]){NULL};
    return description_of_script(description, name, wrapped ? wrapped : submit->text, arguments, error);
}

int submit_describe(const struct submit *submit, struct submitted_job *job, struct error *error) {
    int result = describe(submit, &job->description, error);
    if (result < 0)
        return result;
    job->description.job.node = NULL;
    resize_describe(&submit->submission, &job->description.job);
    return policy_load(&job->policy_file, &job->description.job, &job->policy, error);
}

void submitted_job_release(struct submitted_job *job) {
    description_destroy(&job->description);
    policy_file_destroy(&job->policy_file);
}

bool submit_find_program(const char *program, char path[PATH_MAX]) {
    for (const char *at = environment_text("PATH"); *at; at += *at == ':') {
        snprintf(path, PATH_MAX, "%.*s/%s", (int)strcspn(at, ":"), at, program);
        if (access(path, X_OK) == 0)
            return true;
        at += strcspn(at, ":");
    }
    return false;
}

static bool is_installed(const char *program) {
    return submit_find_program(program, (char[PATH_MAX]){""});
}

static bool is_command_of(const char *word, const struct scheduler *scheduler) {
    return word && strcmp(word, scheduler->submit->name) == 0 && access(word, F_OK) < 0;
}

/* The first word may name the submit command. PBS and Grid Engine share theirs, and only the latter has
 * qconf. */
static const struct scheduler *choose_scheduler(const char *word) {
    const struct scheduler *installed = NULL;
    for (size_t i = SCHEDULER_COUNT; i-- > 0;) {
        const struct scheduler *row = schedulers[i];
        if (!row->submit || (row->syntax == SYNTAX_GRID_ENGINE) !=
                                (strcmp(row->submit->name, "qsub") == 0 && is_installed("qconf")))
            continue;
        if (is_command_of(word, row))
            return row;
        installed = is_installed(row->submit->name) ? row : installed;
    }
    return installed ? installed : &scheduler_slurm;
}

/* Whatever follows the script is the script's. */
static void take_dry_run(struct submit *submit) {
    for (size_t i = 1; submit->argv[i]; i++) {
        char **word = &submit->argv[i];
        char *own = *word;
        if (strcmp(own, "--dry-run") != 0)
            continue;
        CLEANUP(submission_clear) struct submission before;
        struct error ignored;
        *word = NULL;
        bool is_option = submission_read(&before, submit->scheduler, submit->argv, "", &ignored) < 0 ||
                         !before.script_index;
        *word = own;
        submit->is_dry |= is_option;
        for (; is_option && *word; word++)
            word[0] = word[1];
        i -= is_option;
    }
}

static int submit_main(int argc, char **argv) {
    static struct submit submit;
    if (argc == 2 && strcmp(argv[1], "--help") == 0)
        options_parse(&command_submit, argc, argv, &submit.is_dry);
    if ((submit.is_dry = argv[1] && strcmp(argv[1], "--dry-run") == 0))
        argv++;
    submit.scheduler = choose_scheduler(argv[1]);
    submit.argv = argv + is_command_of(argv[1], submit.scheduler);
    submit.argv[0] = (char *)submit.scheduler->submit->name;
    take_dry_run(&submit);
    return submit.scheduler == &scheduler_slurm ? submit_to_slurm(&submit) : submit_to_other(&submit);
}

const struct command command_submit = {
    "submit",
    "[qsub|bsub|condor_submit] [SBATCH OPTION]... [SCRIPT [ARG]...]",
    "Submit a job in place of sbatch, with a request sized from history",
    options,
    submit_main,
    .takes_command = true,
};
