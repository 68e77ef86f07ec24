/* Sends Slurm the owner's script, with the request that history suggests and a way to start below the guard.
 */
#include "job/describe.h"
#include "os/cleanup.h"
#include "scheduler/notation.h"
#include "slurm/child_work.h"
#include "slurm/slurm.h"
#include "slurm/submit/guard.h"
#include "slurm/submit/submit.h"
#include <errno.h>
#include <libgen.h>
#include <string.h>

/* For history on a file server that has stopped answering, or a controller that has. */
#define PLAN_MSEC 30000

/* More than our options add to sbatch's line. */
#define OPTIONS_BYTES 64

/* These bring no limit on a job's memory or time beyond its partition's. */
#define PLAIN_OPTIONS                                                                                        \
    "account=* array=* chdir=* comment=* cpus-per-task=* dependency=* error=* export=* hold=* job-name=* "   \
    "mail-* "                                                                                                \
    "mem=* mem-per-cpu=* nodes=1 ntasks=1 *requeue=* output=* parsable=* partition=* quiet=* time=* wait=* " \
    "wrap=*"

static double line_bytes(char *const *words) {
    double bytes = 0;
    for (; *words; words++)
        bytes += (double)strlen(*words) + 1;
    return bytes;
}

static int work_out(const struct submit *submit, struct resize *resize, struct error *error) {
    CLEANUP(submitted_job_release) struct submitted_job job = {0};
    const char *folder = submission_option(&submit->submission, "chdir");
    int result = slurm_site_read_settings(&resize->site, error);
    if (result < 0 || resize->site.against_watching)
        TEXT_SET(resize->unwatched.text, "%s", result < 0 ? error->text : resize->site.against_watching);
    if (result < 0)
        return result;
    if (line_bytes(submit->argv) + OPTIONS_BYTES > resize->site.most_line_bytes)
        return error_set(error, -E2BIG, "the site allows no longer a command line");
    if (folder && chdir(folder) < 0)
        return error_errno(error, -errno, "cannot enter %s", folder);
    result = submit_describe(submit, &job, error);
    return result < 0 ? result : resize_decide(resize, &job.description.job, job.history, &job.policy, error);
}

static void keep_request(struct resize *resize) {
    *resize = (struct resize){resize->submission, .unwatched = resize->unwatched};
}

static void decide(void *result, const void *submit) {
    struct resize *resize = result;
    struct error error;
    if (work_out(submit, resize, &error) == 0)
        return;
    keep_request(resize);
    resize->failure = error;
}

/* Later options win, so ours follow the owner's. `extra` may be NULL. */
static void build_line(struct argv *line, const struct submit *submit, const struct resize *resize,
                       const char *extra) {
    size_t index = submit->submission.script_index, end = 1;
    while (submit->argv[end] && end != index)
        end++;
    end -= strcmp(submit->argv[end - 1], "--") == 0;
    for (size_t i = 0; i < end; i++)
        argv_add(line, "%s", submit->argv[i]);
    for (enum hr_resource i = 0; i < TRIED_RESOURCES; i++)
        if (resize->is_changed[i])
            argv_add(line, "%s", tries_option(&resize->tries, i, resize->tries.of[i].amounts[0]).text);
    if (extra)
        argv_add(line, "%s", extra);
    argv_add_all(line, (const char *const *)submit->argv + end);
}

/* The partition's limits are known, but a raised request could meet others and wait for ever. Asking the
 * controller costs it a job id, so that is done only where there may be others. */
static bool needs_trial(const struct resize *resize) {
    const struct slurm_site *site = &resize->site;
    const struct argv *given = &resize->submission->given;
    bool has_other_limits = site->enforces_limits || site->has_submit_plugin || site->has_other_filter;
    for (size_t i = 0; i < given->count; i++)
        has_other_limits |= !notation_is_listed(PLAIN_OPTIONS, given->words[i]);
    return has_other_limits &&
           (resize->tries.of[HR_MEMORY].count == 1 || resize->tries.of[HR_TIME].count == 1);
}

/* A second submission after a refusal could run the job twice, so the controller is asked first. */
static void check_with_controller(const struct submit *submit, struct resize *resize) {
    CLEANUP(argv_release) struct argv line = {0};
    CLEANUP(argv_release) struct argv trial = {0};
    struct error error = {"cannot prepare the job"};
    build_line(&line, submit, resize, "--test-only");
    argv_add(&trial, "%s", submit->program);
    argv_add_all(&trial, line.out_of_memory ? NULL : (const char *const *)line.words + 1);
    if (!submit->submission.script_index && !submit->submission.is_wrapped)
        argv_add(&trial, "/proc/%d/fd/0", getpid());
    if (!line.out_of_memory && !trial.out_of_memory &&
        slurm_run((const char *const *)trial.words, NULL, &error) == 0)
        return;
    SAY(submit, "the request stays as written, since with %s %s", resize_options(resize).text, error.text);
    keep_request(resize);
}

static bool prepare_start(struct argv *environment, const struct submit *submit,
                          const struct resize *resize) {
    struct start_plan plan = {.tries = resize->tries, .time_sec = submit->submission.directives.time_sec};
    char scontrol[PATH_MAX];
    TEXT_SET(plan.name, "%s", description_submitted_name(&submit->submission).text);
    for (enum hr_resource i = 0; i < TRIED_RESOURCES; i++)
        plan.reasons[i] = resize->reasons[i];
    if (resize->is_changed[HR_TIME])
        plan.time_sec = resize->tries.of[HR_TIME].amounts[0];
    submit_command_find("scontrol", 0, scontrol);
    TEXT_SET(plan.commands, "%s", *scontrol == '/' ? dirname(scontrol) : "/usr/bin");
    if (readlink("/proc/self/exe", plan.headroom, sizeof plan.headroom - 1) < 0)
        return false;
    start_prepare(environment, &plan);
    return !environment->out_of_memory;
}

/* An owner who has not asked for a lower request is told only of a raise, and of what would do. */
static void explain(const struct submit *submit, const struct resize *resize) {
    bool tells_all = submit->is_dry || obstacles_has_consent(&submit->submission);
    for (enum hr_resource i = 0; i < TRIED_RESOURCES; i++)
        if (*resize->reasons[i] && (tells_all || resize->is_changed[i]))
            SAY(submit, "%s", resize->reasons[i]);
    if (submit->options.warning_command && *resize->unwatched.text)
        SAY(submit, "--on-warning will not run: %s", resize->unwatched.text);
    if (*resize->advice)
        SAY(submit, "%s", resize->advice);
    if (*resize_options(resize).text)
        SAY(submit, "%s %s%s", submit->is_dry ? "would ask for" : "asking for", resize_options(resize).text,
            resize_is_lowered(resize, HR_MEMORY) || resize_is_lowered(resize, HR_TIME)
                ? ". If that proves too little, the job is requeued with more, and its script runs again "
                  "from the start, as its --requeue allows"
                : "");
    else if (submit->is_dry && *resize->unwatched.text)
        SAY(submit, "would submit the job as written, and learn it from sacct: %s", resize->unwatched.text);
    else if (submit->is_dry)
        SAY(submit, "would submit the request as written, and watch the job");
}

static const char *find_obstacle(const struct submit *submit) {
    const struct submission *submission = &submit->submission;
    if (submission->component_count > 1)
        return "it is a heterogeneous job";
    return submission_option(submission, "clusters") ? "it runs on another cluster" : NULL;
}

/* Returns only if sbatch cannot be started in this way, as when the line would be too long for the kernel. */
static void execute(const struct submit *submit, const struct resize *resize) {
    CLEANUP(argv_release) struct argv line = {0};
    CLEANUP(argv_release) struct argv environment = {0};
    bool is_watched = !*resize->unwatched.text;
    build_line(&line, submit, resize, NULL);
    if (!line.out_of_memory && (!is_watched || prepare_start(&environment, submit, resize)))
        submit_execute(submit, line.words, is_watched ? environment.words : environ);
}

int submit_to_slurm(struct submit *submit) {
    const char *obstacle = submit_read(submit);
    if (obstacle && !*obstacle)
        return submit_as_written(submit, NULL);
    if (resize_is_declined(&submit->submission))
        return submit_as_written(submit, submit->is_dry ? "you asked for that" : NULL);
    obstacle = obstacle ? obstacle : find_obstacle(submit);
    struct resize resize = {&submit->submission, submit_arguments(submit)};
    if (!obstacle)
        resize.unwatched = start_obstacle(&submit->submission);
    accounting_refresh(obstacle || *resize.unwatched.text || submit->is_dry, submit->is_dry ? PLAN_MSEC : 0);
    if (obstacle ||
        !child_work_run(&(struct child_work){decide, submit, PLAN_MSEC / 1000.0}, &resize, sizeof resize))
        return submit_as_written(submit, obstacle ? obstacle : "no forecast came");
    if (*resize.failure.text)
        SAY(submit, "the request stays as written: %s", resize.failure.text);
    if (needs_trial(&resize))
        check_with_controller(submit, &resize);
    explain(submit, &resize);
    if (!submit->is_dry)
        execute(submit, &resize);
    return submit_as_written(submit, NULL);
}
