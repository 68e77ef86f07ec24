/* Sends Slurm a copy of the script that starts below headroom, with the request that history suggests. */
#include "cli/options.h"
#include "cli/submit.h"
#include "estimate/resize.h"
#include "exec/channel.h"
#include "os/cleanup.h"
#include "os/file.h"
#include "scheduler/sbatch.h"
#include "submit/wrapper.h"
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

/* For history on a file server that has stopped answering, or a controller that has. */
#define PLAN_MSEC 30000

static int work_out(struct submit *submit, struct resize *resize, struct error *error) {
    CLEANUP(submitted_job_release) struct submitted_job job = {0};
    const char *folder = submission_option(&submit->submission, "chdir");
    if (folder && chdir(folder) < 0)
        return error_errno(error, -errno, "cannot enter %s", folder);
    int result = submit_describe(submit, &job, error);
    return result < 0 ? result : resize_decide(resize, &job.description.job, &job.policy, error);
}

/* In a child, so that its crash or hang costs the job nothing. */
static struct resize decide(struct submit *submit) {
    struct resize resize = {&submit->submission}, unchanged = resize;
    struct error error;
    AUTO_CLOSE int channel = -1;
    pid_t pid = channel_fork(SOCK_SEQPACKET, &channel);
    if (pid == 0) {
        close(STDOUT_FILENO);
        if (work_out(submit, &resize, &error) < 0) {
            SAY(submit, "the request stays as written: %s", error.text);
            resize = unchanged;
        }
        _exit(file_write_all(channel, &resize, sizeof resize) < 0);
    }
    if (pid < 0)
        return unchanged;
    bool has_answer = poll(&(struct pollfd){channel, POLLIN}, 1, PLAN_MSEC) == 1 &&
                      read(channel, &resize, sizeof resize) == sizeof resize;
    kill(pid, SIGKILL);
    waitpid(pid, NULL, has_answer ? 0 : WNOHANG);
    if (!has_answer)
        SAY(submit, "the request stays as written: no forecast came");
    return has_answer ? resize : unchanged;
}

/* Later options win, so ours follow the user's. `script` stands for the script's path, or is the new --wrap.
 */
static void build_line(struct argv *line, const struct submit *submit, const struct resize *resize,
                       const char *extra, const char *script) {
    size_t index = submit->submission.script_index, end = 1;
    while (submit->argv[end] && end != index)
        end++;
    for (size_t i = 0; i < end; i++)
        if (i + 1 < end || strcmp(submit->argv[i], "--") != 0)
            argv_add(line, "%s", submit->argv[i]);
    for (enum hr_resource i = 0; i < TRIED_RESOURCES; i++)
        if (resize->is_changed[i])
            argv_add(line, "%s", tries_option(&resize->tries, i, resize->tries.of[i].amounts[0]).text);
    if (extra)
        argv_add(line, "%s", extra);
    argv_add(line, "%s%s", submit->submission.is_wrapped ? "--wrap=" : "", script);
    if (index)
        argv_add_all(line, (const char *const *)submit->argv + index + 1);
}

static bool prepare(struct argv *line, const struct submit *submit, const struct resize *resize,
                    const char *extra) {
    const struct submission *submission = &submit->submission;
    struct wrapper_paths paths = {""};
    char path[32];
    if (readlink("/proc/self/exe", paths.headroom, sizeof paths.headroom - 1) < 0)
        return false;
    submit_find_program("sbatch", paths.commands);
    *(strrchr(paths.commands, '/') ? strrchr(paths.commands, '/') : paths.commands) = '\0';
    AUTO_FREE char *text =
        submission->is_wrapped
            ? wrapper_for_command(submission->text, &paths, &resize->tries)
            : wrapper_for_script(submit->text, submission->directives.name, &paths, &resize->tries);
    int fd = text && !submission->is_wrapped ? submit_memory_file(text, strlen(text)) : -1;
    TEXT_SET(path, "/dev/fd/%d", fd);
    if (text && (submission->is_wrapped || fd >= 0))
        build_line(line, submit, resize, extra, submission->is_wrapped ? text : path);
    return line->count > 0 && !line->out_of_memory;
}

/* A second submission after a refusal could run the job twice, so the controller is asked first. */
static void check_with_controller(const struct submit *submit, struct resize *resize) {
    CLEANUP(argv_release) struct argv line = {0};
    struct error error = {"cannot prepare the job"};
    if (!*resize_options(resize).text || (prepare(&line, submit, resize, "--test-only") &&
                                          slurm_run((const char *const *)line.words, NULL, &error) == 0))
        return;
    SAY(submit, "the request stays as written, since with %s %s", resize_options(resize).text, error.text);
    *resize = (struct resize){resize->submission};
}

static void explain(const struct submit *submit, const struct resize *resize) {
    bool is_lowered = resize->tries.of[HR_MEMORY].count > 1 || resize->tries.of[HR_TIME].count > 1;
    for (enum hr_resource i = 0; i < TRIED_RESOURCES; i++)
        if (*resize->reasons[i])
            SAY(submit, "%s", resize->reasons[i]);
    if (*resize_options(resize).text)
        SAY(submit, "%s %s%s", submit->is_dry ? "would ask for" : "asking for", resize_options(resize).text,
            is_lowered
                ? ". If that proves too little, the job is requeued with more, and its script runs again "
                  "from the start (--no-requeue rules that out)"
                : "");
    else if (submit->is_dry)
        SAY(submit, "would submit the request as written, and watch the job");
}

static const char *find_obstacle(const struct submit *submit) {
    const struct submission *submission = &submit->submission;
    if (resize_is_declined(submission))
        return "its owner said so";
    if (submission->component_count > 1)
        return "it is a heterogeneous job";
    if (submission_option(submission, "clusters") || submission_option(submission, "container"))
        return "it runs on another cluster or in a container";
    if (submission->is_wrapped)
        return wrapper_is_in(submission->text) ? "it is a copy that headroom made" : NULL;
    return wrapper_obstacle(submit->text, submit->length);
}

int submit_to_slurm(struct submit *submit) {
    CLEANUP(argv_release) struct argv line = {0};
    const char *obstacle = submit_read(submit);
    if (obstacle || (obstacle = find_obstacle(submit)))
        return submit_as_written(submit, obstacle);
    struct resize resize = decide(submit);
    check_with_controller(submit, &resize);
    if (!prepare(&line, submit, &resize, NULL))
        return submit_as_written(submit, "the script has no command, or cannot be copied");
    explain(submit, &resize);
    return submit->is_dry ? EXIT_OK : submit_execute(line.words);
}
