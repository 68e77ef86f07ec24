/* What the routes of `submit` share. Whatever goes wrong in one, the job is submitted as written. */
#include "slurm/submit/submit.h"

#include "job/describe.h"
#include "job/launch.h"
#include "os/cleanup.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/format.h"
#include "os/process.h"
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define MARK_NAME "headroom-submit-"
#define MARK_FD 57

/* A script in another language closes the mark in its children, but keeps it itself. */
#define MOST_ANCESTORS 4

/* Whether the file is a script that runs `headroom submit`. */
static bool submit_command_is_headroom(const char *path) {
    char text[4096];
    file_read(AT_FDCWD, path, text, sizeof text);
    const char *call = strncmp(text, "#!", 2) == 0 ? strstr(text, "headroom submit") : NULL, *line = call;
    while (line && line > text && line[-1] != '\n')
        line--;
    return call && (line == text || !memchr(line, '#', (size_t)(call - line)));
}

bool submit_command_find(const char *name, size_t skipped, char path[PATH_MAX]) {
    for (const char *at = environment_or("PATH", "/usr/bin:/bin"); *at;
         at = strchrnul(at, ':'), at += *at == ':') {
        struct stat status;
        int length = (int)strcspn(at, ":");
        snprintf(path, PATH_MAX, "%.*s/%s", length ? length : 1, length ? at : ".", name);
        if (access(path, X_OK) == 0 && stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
            !submit_command_is_headroom(path) && skipped-- == 0)
            return true;
    }
    *path = '\0';
    return false;
}

static size_t read_mark(pid_t pid) {
    char path[64], target[64] = "";
    TEXT_SET(path, "/proc/%d/fd/%d", pid, MARK_FD);
    const char *mark = readlink(path, target, sizeof target - 1) > 0 ? strstr(target, MARK_NAME) : NULL;
    return mark ? strtoul(mark + strlen(MARK_NAME), NULL, 10) : 0;
}

/* A script can also come back to headroom by way of another one. This returns how many submit commands have
 * done so for this submission, and leaves a mark for the next. The mark is an open file, which unlike a
 * variable does not reach the job. */
static size_t submit_command_enter(void) {
    struct process_stat stat = {.parent = getpid()};
    size_t depth = read_mark(stat.parent);
    bool is_free = depth > 0 || fcntl(MARK_FD, F_GETFD) < 0;
    for (int i = 0; i < MOST_ANCESTORS && depth == 0 && process_stat_read(stat.parent, &stat) == 0; i++)
        depth = read_mark(stat.parent);
    char name[64];
    TEXT_SET(name, MARK_NAME "%zu", depth + 1);
    AUTO_CLOSE int fd = is_free ? memfd_create(name, 0) : -1;
    dup2(fd, MARK_FD);
    return depth;
}

/* The most that a Slurm site can allow a script to be. */
#define MOST_STDIN_BYTES (512 << 20)

int submit_execute(const struct submit *submit, char **argv, char **environment) {
    execve(submit->program, argv, environment);
    int code = errno;
    if (argv == submit->argv)
        message_print("cannot run %s: %s", argv[0], strerror(code));
    return code == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE;
}

int submit_as_written(struct submit *submit, const char *reason) {
    if (reason && *reason)
        SAY(submit, "it %s to %s as written, and not watched: %s", submit->is_dry ? "would go" : "goes",
            basename(submit->argv[0]), reason);
    return submit->is_dry ? EXIT_SUCCESS : submit_execute(submit, submit->argv, environ);
}

/* A pipe can be read only once, so stdin becomes a file in memory. Returns false if it was left as it is. */
static bool copy_stdin(void) {
    char buffer[1 << 16];
    AUTO_CLOSE int fd = memfd_create("script", 0);
    if (fd < 0)
        return false;
    for (ssize_t count; (count = read(STDIN_FILENO, buffer, sizeof buffer)) > 0;)
        if (file_write_all(fd, buffer, (size_t)count) < 0 || lseek(fd, 0, SEEK_CUR) > MOST_STDIN_BYTES) {
            message_print("nothing was submitted: the script on stdin is too large");
            exit(EXIT_FAILURE);
        }
    return dup2(fd, STDIN_FILENO) >= 0;
}

/* Opening the file anew leaves the submit command's own place in it at the start. */
static const char *read_script(struct submit *submit) {
    size_t index = submit->submission.script_index;
    struct stat status;
    if (index && access(submit->argv[index], F_OK) < 0 && errno == ENOENT)
        return "the script's file is missing";
    if (index ? stat(submit->argv[index], &status) < 0 || !S_ISREG(status.st_mode) : !copy_stdin())
        return "the script is not a file that can be read here";
    AUTO_CLOSE int fd = open(index ? submit->argv[index] : "/proc/self/fd/0", O_RDONLY | O_CLOEXEC);
    submit->text = script_text_read_exact(fd, &submit->length);
    if (!index)
        lseek(STDIN_FILENO, 0, SEEK_SET);
    return submit->text ? NULL : "the script is too large, or cannot be read";
}

/* A program that reads the id of --parsable from both streams must find nothing else there. */
static bool wants_quiet(const struct submit *submit) {
    struct stat output, errors;
    bool is_one_stream = fstat(STDOUT_FILENO, &output) == 0 && fstat(STDERR_FILENO, &errors) == 0 &&
                         output.st_dev == errors.st_dev && output.st_ino == errors.st_ino;
    return !submit->is_dry && (submission_option(&submit->submission, "quiet") ||
                               (is_one_stream && (submission_option(&submit->submission, "parsable") ||
                                                  submission_option(&submit->submission, "terse"))));
}

static bool submits_nothing(const struct submission *submission) {
    return submission_option(submission, "help") || submission_option(submission, "usage") ||
           submission_option(submission, "version") || submission_option(submission, "test-only");
}

/* With options that cannot be read, it is not known whether a program is waiting for the id alone. */
static const char *read_submission(struct submit *submit, const char *text) {
    static struct error error;
    struct submission *submission = &submit->submission;
    int result = submission_read(submission, submit->scheduler, submit->argv, text, &error);
    submit->is_quiet =
        wants_quiet(submit) ||
        (!submit->is_dry && (result < 0 || submission->has_unknown_option) && !isatty(STDERR_FILENO));
    if (result < 0)
        return error.text;
    return submission->has_unknown_option ? submission->notes.lines[0]
           : submits_nothing(submission)  ? ""
                                          : NULL;
}

/* A first reading, with no script, finds where the script is. */
const char *submit_read(struct submit *submit) {
    const char *obstacle = read_submission(submit, "");
    if (obstacle || submit->submission.is_wrapped || (obstacle = read_script(submit)))
        return obstacle;
    const struct scheduler *meant = script_text_detect(submit->text);
    if (meant && strcmp(meant->submit->name, submit->argv[0]) == 0)
        submit->scheduler = meant;
    submission_clear(&submit->submission);
    struct error error;
    obstacle = read_submission(submit, submit->text);
    if (script_options_read(&submit->options, submit->text,
                            submit->submission.path ? submit->submission.path : "the script", &error) < 0)
        SAY(submit, "%s", error.text);
    return obstacle;
}

char *const *submit_arguments(const struct submit *submit) {
    static char *const none[] = {NULL};
    size_t index = submit->submission.script_index;
    return index ? submit->argv + index + 1 : none;
}

int submit_describe(const struct submit *submit, struct submitted_job *job, struct error *error) {
    struct description *description = &job->description;
    struct description_hints hints = script_options_apply(&submit->options, (struct description_hints){0});
    int result =
        description_of_submission(description, &submit->submission, hints, submit_arguments(submit), error);
    description->job.node = NULL;
    if (result < 0 || (result = history_open(&job->history, error)) < 0)
        return result;
    if (outputs_recall(description, &description->job, job->history))
        description_update_inputs(description, &description->job);
    if ((result = policy_load(&job->policy_file, &description->job, &job->policy, error)) == 0)
        history_use_site(job->history, policy_site_history(&job->policy));
    return result;
}

void submitted_job_release(struct submitted_job *job) {
    history_release(&job->history);
    description_destroy(&job->description);
    policy_file_destroy(&job->policy_file);
}

static bool is_installed(const char *program) {
    return submit_command_find(program, 0, (char[PATH_MAX]){""});
}

/* A file such as contrib/bin/sbatch comes to us with its own path as the first word. */
static bool is_command_of(const char *word, const struct scheduler *scheduler) {
    const char *name = scheduler->submit->name;
    return word && strcmp(basename(word), name) == 0 &&
           (access(word, F_OK) < 0 ? strcmp(word, name) == 0 : submit_command_is_headroom(word));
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

int submit_run(char **argv) {
    static struct submit submit;
    if ((submit.is_dry = argv[1] && strcmp(argv[1], "--dry-run") == 0))
        argv++;
    submit.scheduler = choose_scheduler(argv[1]);
    submit.argv = argv + is_command_of(argv[1], submit.scheduler);
    submit.argv[0] = (char *)submit.scheduler->submit->name;
    take_dry_run(&submit);
    size_t depth = submit_command_enter();
    submit_command_find(submit.argv[0], depth, submit.program);
    if (depth > 0)
        return submit_as_written(&submit, NULL);
    return submit.scheduler == &scheduler_slurm ? submit_to_slurm(&submit) : submit_to_other(&submit);
}
