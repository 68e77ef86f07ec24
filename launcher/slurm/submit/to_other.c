/* Outside Slurm a job is not requeued, so its request is only ever raised: where history shows it to be
 * doomed. */
#include "os/cleanup.h"
#include "slurm/submit/submit.h"
#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>

static int size(const struct submit *submit, struct sizing *sizing, struct error *error) {
    CLEANUP(submitted_job_release) struct submitted_job job = {0};
    int result = submit_describe(submit, &job, error);
    return result < 0
               ? result
               : sizing_of_job(sizing, job.history, &job.description.job, &(struct sizing_terms){0}, error);
}

/* Returns whether the scheduler will read the line as asking for this, whichever of two options it prefers.
 */
static bool build_line(struct argv *line, const struct submit *submit, char *options,
                       const struct hr_request *raised) {
    CLEANUP(submission_clear) struct submission again = {0};
    struct error ignored;
    bool takes_lines = submit->scheduler->syntax == SYNTAX_HTCONDOR;
    size_t index = submit->submission.script_index, at = 0;
    for (; submit->argv[at] && (at == 0 || at != index); at++)
        argv_add(line, "%s", submit->argv[at]);
    for (const char *word; (word = strsep(&options, takes_lines ? "\n;" : " \n"));)
        if (*word)
            argv_add_all(line, takes_lines ? (const char *[]){"-append", word, NULL}
                                           : (const char *[]){word, NULL});
    argv_add_all(line, (const char *const *)submit->argv + at);
    if (line->out_of_memory ||
        submission_read(&again, submit->scheduler, line->words, submit->text, &ignored) < 0)
        return false;
    struct hr_request read = directives_request(&again.directives);
    return read.memory_bytes >= raised->memory_bytes && read.time_sec >= raised->time_sec;
}

/* While SIGCHLD is ignored the status would be lost, and the job submitted a second time. */
static bool succeeds(const struct submit *submit, char **argv) {
    pid_t pid;
    int status = -1;
    signal(SIGCHLD, SIG_DFL);
    return posix_spawn(&pid, submit->program, NULL, NULL, argv, environ) == 0 &&
           waitpid(pid, &status, 0) == pid && status == 0;
}

/* With these the command's status is the job's, so a failure would not show that nothing was submitted. */
static bool waits_for_job(const struct submission *submission) {
    const char *attributes = submission_option(submission, "W");
    return submission_option(submission, "sync") || submission_option(submission, "K") ||
           submission_option(submission, "I") || (attributes && strstr(attributes, "block"));
}

int submit_to_other(struct submit *submit) {
    CLEANUP(argv_release) struct argv line = {0};
    struct sizing sizing;
    struct hr_request raised = {0};
    struct error error;
    const char *obstacle = submit_read(submit);
    if (obstacle || resize_is_declined(&submit->submission))
        return submit_as_written(submit, obstacle);
    if (size(submit, &sizing, &error) < 0)
        return submit_as_written(submit, error.text);
    SAY(submit,
        "under %s no request is lowered, and the job is neither retried nor watched: use the hooks, or "
        "'headroom run' in its script",
        submit->scheduler->title);
    for (enum hr_resource i = 0; i < HR_SIZED_RESOURCES; i++) {
        if (sizing.tries[i].reason == HR_TRIES_RAISED)
            hr_request_set(&raised, i, sizing.tries[i].amounts[0]);
        if (sizing.tries[i].runs > 0)
            SAY(submit, "%s", sizing.reasons[i]);
    }
    struct request_form form = directives_form(&submit->submission.directives);
    struct request_text options = request_format(&form, &raised), words = options;
    if (!*options.text)
        return submit_as_written(submit, NULL);
    if (waits_for_job(&submit->submission) || !build_line(&line, submit, words.text, &raised)) {
        SAY(submit, "the request stays as written, since headroom cannot change it here: ask for %s",
            options.text);
        return submit_as_written(submit, NULL);
    }
    SAY(submit, "%s %s", submit->is_dry ? "would ask for" : "asking for", options.text);
    if (submit->is_dry || succeeds(submit, line.words))
        return EXIT_SUCCESS;
    SAY(submit, "that was refused, so the job goes as written");
    /* Any other stdin is still the caller's, who may be reading a list of jobs from it. */
    if (submit->text && !submit->submission.script_index)
        lseek(STDIN_FILENO, 0, SEEK_SET);
    return submit_as_written(submit, NULL);
}
